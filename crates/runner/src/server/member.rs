//! One running server: its process tree, and our client for it.

use std::io;
use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_client::{Answer, CallOptions, Client, Ending, MAX_MESSAGE_BYTES, Reply};
use blastradius_reach::Endpoint;
use blastradius_record::{MapCall, OfferKind, Status};
use blastradius_sandbox::Ending::Killed;
use blastradius_sandbox::{Activity, ProcessTree};

use super::hosting::Habits;
use super::launch::Launch;
use super::process::{Limits, Site, overrun};
use super::start::{self, LAST_MOMENT, Started};

pub(super) struct Member {
    pub(super) client: Client,
    pub(super) limits: Limits,
    pub(super) habits: Habits,
    /// What it did before any call.
    pub(super) startup: Activity,
    pub(super) tree: ProcessTree,
    launch: Launch,
    pub(super) call_timeout: Duration,
}

impl Member {
    pub(super) async fn start(site: Site<'_>) -> Result<Self> {
        let launch = Launch::new(site.target, &site.folder.dir, site.database)?;
        let Started { tree, client, handshake } = start::start(site, &launch).await?;
        Ok(Self {
            client,
            limits: site.limits(tree.meter()),
            habits: Habits { handshake, ..site.habits() },
            startup: tree.started(),
            tree,
            launch,
            call_timeout: site.target.call_timeout,
        })
    }

    /// An error is ours: the server could not be measured.
    pub(super) async fn call(&mut self, request: MapCall, cancel: bool) -> Result<(Status, Reply)> {
        let MapCall { tool: name, kind, args, accept, .. } = request;
        let answer = if accept { Answer::Accept } else { Answer::Decline };
        let options = CallOptions::default().cancel(cancel).answer(answer);
        let exchange = async {
            match kind {
                OfferKind::Resource => self.client.read_resource(&name, options).await,
                OfferKind::Prompt => self.client.get_prompt(&name, args, options).await,
                _ => self.client.call(&name, args, options).await,
            }
        };
        let limit = self.call_timeout;
        let ended = tokio::select! {
            reply = self.limits.meter.timeout(limit, exchange) => {
                reply.map(|reply| reply.ok_or_else(|| format!("no reply in {limit:?}")))
            }
            why = overrun(std::slice::from_ref(&self.limits)) => why.map(Err),
        };
        Ok(match ended.map_err(unmeasured)? {
            Ok(reply) => self.interpret(reply).await,
            Err(why) => (Status::Hung, Reply { aside: self.client.drain(), ..Reply::missing(why) }),
        })
    }

    async fn interpret(&mut self, reply: Reply) -> (Status, Reply) {
        let (status, why) = match reply.ending {
            Ending::Cancelled => (Status::Cancelled, "cancelled by the client".to_owned()),
            Ending::Oversize => {
                (Status::Oversize, format!("a reply was over {} MiB", MAX_MESSAGE_BYTES >> 20))
            }
            Ending::ConnectionLost => {
                let _ = self.limits.meter.timeout(LAST_MOMENT, self.tree.wait()).await;
                match self.tree.status() {
                    Some(status) => (Status::Crashed, format!("the server ended with {status}")),
                    // Over HTTP, one request may be dropped while the server goes on.
                    None if !self.client.is_closed() => return (Status::Error, reply),
                    None => (Status::Crashed, format!("the connection was lost: {}", reply.text)),
                }
            }
            Ending::Ok => return (Status::Ok, reply),
            Ending::ToolError | Ending::ProtocolError => return (Status::Error, reply),
        };
        (status, Reply { aside: reply.aside, ..Reply::missing(why) })
    }

    pub(super) async fn strain(&self, may_be_busy: bool) -> Result<Option<String>> {
        let burns = tokio::select! {
            burns = self.limits.meter.burns_cpu(may_be_busy) => burns.map_err(unmeasured)?,
            why = overrun(std::slice::from_ref(&self.limits)) => return why.map(Some).map_err(unmeasured),
        };
        if burns {
            return Ok(Some("the server keeps burning CPU with no call in progress".to_owned()));
        }
        self.limits.exceeded().map_err(unmeasured)
    }

    pub(super) fn endpoint(&self) -> Option<Endpoint> {
        let http = self.launch.http.as_ref()?;
        Some(Endpoint {
            url: http.url.clone(),
            headers: http.headers.clone(),
            has_token: http.has_token,
        })
    }

    pub(super) async fn let_run(&self, time: Duration) -> Result<()> {
        let waited = self.limits.meter.timeout(time, std::future::pending::<()>()).await;
        waited.map(drop).map_err(unmeasured)
    }

    pub(super) async fn kill(&self) {
        self.tree.kill().await;
    }

    /// Lets the server end as a client would. `true` if it usually leaves, and had to be killed.
    pub(super) async fn stop(&mut self) -> Result<bool> {
        let _ = self.limits.meter.timeout(LAST_MOMENT, self.client.close()).await;
        let [patience, grace] = self.habits.patience();
        // An HTTP server is asked to end by SIGTERM.
        let patience = if self.launch.http.is_some() { Duration::ZERO } else { patience };
        let ending = self.tree.stop(patience, grace).await.map_err(unmeasured)?;
        let usual = self.habits.ending.replace(ending);
        Ok(ending == Killed && usual.is_some_and(|usual| usual != Killed))
    }

    /// The end of what it wrote there.
    pub(super) fn stderr(&self) -> String {
        self.tree.stderr()
    }
}

fn unmeasured(cause: io::Error) -> Error {
    Error::Server(format!("cannot measure the server: {cause}. Lower --jobs"))
}
