//! From a command to a server that has listed its tools.

use std::net::Ipv4Addr;
use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_client::{Client, Handshake, StartError};
use blastradius_sandbox::ProcessTree;

use super::launch::Launch;
use super::process::{Site, overrun};
use crate::spec::sandbox::refusals;

/// How long a server that is on its way out is given to go.
pub(super) const LAST_MOMENT: Duration = Duration::from_millis(500);

pub(super) struct Started {
    pub(super) tree: ProcessTree,
    pub(super) client: Client,
    pub(super) handshake: Handshake,
}

struct Refusal {
    why: String,
    other_handshake_may_work: bool,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { why, other_handshake_may_work: false }
    }
}

impl From<StartError> for Refusal {
    fn from(error: StartError) -> Self {
        Self { why: error.to_string(), other_handshake_may_work: error.other_handshake_may_work() }
    }
}

/// MCP has two handshakes, and a server may know either or both.
pub(super) async fn start(site: Site<'_>, launch: &Launch) -> Result<Started> {
    let first = site.habits().handshake;
    let started = match attempt(site, launch, first).await {
        Err(refusal) if refusal.other_handshake_may_work && first == Handshake::Initialize => {
            attempt(site, launch, Handshake::Discover).await.map_err(|_| refusal)
        }
        other => other,
    };
    started.map_err(|refusal| Error::Server(refusal.why))
}

async fn attempt(
    site: Site<'_>,
    launch: &Launch,
    handshake: Handshake,
) -> Result<Started, Refusal> {
    let mut tree = site.start(launch).await.map_err(|cause| {
        let program = launch.program.display();
        format!("cannot start `{program}`: {cause}. Check the target's command")
    })?;
    let mut client = match &launch.http {
        Some(http) => Client::http(&http.url, &http.headers)?,
        None => {
            let pipes = tree.stdout.take().zip(tree.stdin.take());
            let (stdout, stdin) = pipes.expect("a stdio server is given pipes");
            Client::stdio(stdout, stdin)
        }
    };
    let limits = site.limits(tree.meter());
    let connect = async {
        if let Some(http) = &launch.http {
            listening(&tree, http.port.0).await?;
        }
        tokio::select! {
            started = client.start(handshake) => started.map_err(Refusal::from),
            why = overrun(std::slice::from_ref(&limits)) => Err(why.unwrap_or_else(|cause| cause.to_string()).into()),
        }
    };
    let limit = site.target.start_timeout();
    let mut refusal = match limits.meter.timeout(limit, connect).await {
        Ok(Some(Ok(()))) => return Ok(Started { tree, client, handshake }),
        Ok(Some(Err(refusal))) => refusal,
        Ok(None) => {
            format!("no answer in {limit:?}. Is it an MCP server? If slow, set start_timeout")
                .into()
        }
        Err(cause) => cause.to_string().into(),
    };

    let _ = limits.meter.timeout(LAST_MOMENT, tree.wait()).await;
    if let Some(status) = tree.status().filter(|status| !status.success()) {
        refusal.why = format!("it ended with {status}");
    }
    tree.kill().await;
    refusal.why = format!("the server did not start: {}", refusal.why);
    if let Some(failure) = site.packages().get().and_then(|packages| packages.failure()) {
        refusal.why += &format!("\n{failure}");
    }
    // Its stderr comes last, since reports shorten all that follows it.
    if let Some(refused) = refusals(&tree.activity()) {
        refusal.why += &format!("\n{refused}");
    }
    for (name, text) in [("stdout", client.noise().unwrap_or_default()), ("stderr", tree.stderr())]
    {
        if !text.is_empty() {
            refusal.why += &format!("\nits {name}: {text}");
        }
    }
    Err(refusal)
}

async fn listening(tree: &ProcessTree, port: u16) -> Result<(), Refusal> {
    while tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
        if tree.status().is_some() {
            return Err("it ended without listening on {port}".to_owned().into());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}
