//! The session seam behind a pointer, so that nothing else in the crate is generic.

use blastradius_record::{Diff, MapCall};
use futures::future::LocalBoxFuture;

use crate::session::{Call, Launcher, Offer, Progress, Session, SessionError, State};

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, SessionError>>;

pub(crate) type BoxedSession<'s> = Box<dyn AnySession<'s> + 's>;

pub(crate) trait AnyLauncher {
    fn open<'s: 'a, 'a>(&'s self, state: State<'a>) -> Pending<'a, BoxedSession<'s>>;
    fn progress(&self, progress: Progress<'_>);
}

pub(crate) trait AnySession<'s> {
    fn call<'a>(&'a mut self, call: &'a MapCall) -> Pending<'a, Call>;
    fn offers(&mut self) -> Pending<'_, Vec<Offer>>;
    fn close(self: Box<Self>) -> Pending<'s, Diff>;
}

impl<L: Launcher> AnyLauncher for L {
    fn open<'s: 'a, 'a>(&'s self, state: State<'a>) -> Pending<'a, BoxedSession<'s>> {
        Box::pin(
            async move { Ok(Box::new(Launcher::open(self, state).await?) as BoxedSession<'s>) },
        )
    }

    fn progress(&self, progress: Progress<'_>) {
        Launcher::progress(self, progress);
    }
}

impl<'s, S: Session + 's> AnySession<'s> for S {
    fn call<'a>(&'a mut self, call: &'a MapCall) -> Pending<'a, Call> {
        Box::pin(Session::call(self, call))
    }

    fn offers(&mut self) -> Pending<'_, Vec<Offer>> {
        Box::pin(Session::offers(self))
    }

    fn close(self: Box<Self>) -> Pending<'s, Diff> {
        Box::pin(Session::close(*self))
    }
}
