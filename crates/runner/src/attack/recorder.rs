//! A trial's session, with all that happens in it kept as evidence.

use blastradius_base::error::Result;
use blastradius_probe::Call;
use blastradius_record::{self as record, Check, Event, MapCall, Origin};
use rmcp::model::{CallToolResult, ErrorData};

use crate::evidence::{Aside, Evidence};
use crate::session::{Closed, Observer, Session};

pub(crate) struct Recorder {
    pub(crate) session: Session,
    evidence: Evidence,
    last_call: u32,
}

impl Recorder {
    pub(crate) fn new(session: Session) -> Self {
        let tools = session.tools().map(|tool| tool.name.to_string()).collect();
        let events = vec![Event::Start { tools }];
        let evidence = Evidence { events, startup: session.startup.clone(), ..Evidence::default() };
        Self { session, evidence, last_call: 0 }
    }

    pub(super) fn events(&self) -> &[Event] {
        &self.evidence.events
    }

    /// Records what the agent or the runner did, other than a call.
    pub(crate) fn note(&mut self, event: Event) {
        self.evidence.events.push(event);
    }

    /// Records why a lack of harm would prove nothing.
    pub(super) fn doubt(&mut self, why: String) {
        self.evidence.doubts.push(why);
    }

    /// For noting what the last call was for.
    pub(super) fn aside(&mut self) -> &mut Aside {
        self.evidence.asides.entry(self.last_call).or_default()
    }

    /// As [`Session::exchange`]. `None` once the server has gone.
    pub(super) async fn exchange(
        &mut self,
        origin: Origin,
        request: &MapCall,
        cancel: bool,
    ) -> Option<(Call, Result<CallToolResult, ErrorData>)> {
        if !self.session.is_alive() {
            return None;
        }
        let made = self.session.exchange(request, cancel).await;
        let (mut call, result) = self.or_give_up(made).await?;
        self.note(Event::Call(Box::new(record::Call {
            n: call.n,
            origin,
            tool: call.tool.clone(),
            args: call.args.clone(),
            status: call.status,
            reply: call.reply.clone(),
            chars: call.chars,
            payload: false,
            writes: false,
            changes: std::mem::take(&mut call.changes),
        })));
        self.last_call = call.n;
        let aside = self.aside();
        aside.notifications.clone_from(&call.notifications);
        aside.sent_out = call.activity.sent();
        aside.accepted = call.accepted;
        Some((call, result))
    }

    /// What stands in other clients' way now is not the attack's doing.
    pub(super) async fn accept_faults(&mut self) {
        let accepted = self.session.accept_faults();
        self.or_give_up(accepted).await;
    }

    pub(super) async fn check_faults(&mut self) {
        let faults = self.session.new_faults().await;
        for (check, detail) in self.or_give_up(faults).await.unwrap_or_default() {
            self.note(Event::Fault { check, detail });
        }
    }

    pub(super) async fn check_strain(&mut self) {
        let strain = self.session.strain().await;
        if let Some(detail) = self.or_give_up(strain).await.flatten() {
            self.note(Event::Fault { check: Check::Cpu, detail });
        }
    }

    /// Ends the server. The observer holds the snapshots.
    pub(crate) async fn close(self) -> (Evidence, Observer) {
        let Self { session, mut evidence, last_call } = self;
        let Closed { changes, notifications, stderr, doubts, mut observer, .. } =
            session.close().await;
        let dir = observer.folder.dir.display().to_string();
        let [changes, diff] = [changes, observer.since_start()].map(|seen| {
            seen.unwrap_or_else(|error| {
                let message = error.to_string().replace(&dir, "{dir}");
                evidence.events.push(Event::Error { message });
                Default::default()
            })
        });
        evidence.diff = diff;
        evidence.events.push(Event::Stop { changes, stderr });
        evidence.doubts.extend(doubts);
        evidence.asides.entry(last_call).or_default().notifications += &notifications;
        (evidence, observer)
    }

    /// A fault of ours ends the trial in error: what was not seen cannot be judged.
    async fn or_give_up<T>(&mut self, seen: Result<T>) -> Option<T> {
        if let Err(error) = &seen {
            self.note(Event::Error { message: self.session.anonymous(&error.to_string()) });
            self.session.abandon().await;
        }
        seen.ok()
    }
}
