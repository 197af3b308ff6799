//! The calls that binding makes.

use blastradius_base::error::Error;
use blastradius_probe::Recipe;
use blastradius_record::{Call, Origin};

use super::unbound::Unbound;
use crate::evidence::calls;
use crate::mapping::SessionCaller;
use crate::session::Session;

/// Plays a recipe, and gives the last call made. A server that dies on it cannot be judged.
pub(super) async fn play(session: &mut Session, recipe: &Recipe) -> Result<Call, Unbound> {
    let mut caller = SessionCaller { session, origin: Origin::Baseline, max_reply_chars: u64::MAX };
    let mut declined = recipe.clone();
    declined.calls.iter_mut().for_each(|call| call.accept = false);
    declined.replay(&mut caller).await.map_err(|ours| Unbound::Final(Error::Server(ours.0)))?;
    let why = match calls(session.events()).next_back() {
        Some(call) if !call.status.ends_trial() => return Ok(call.clone()),
        Some(Call { tool, reply, args, .. }) => {
            format!("a harmless call to `{tool}` failed: {reply}. The arguments were {args}")
        }
        None => "the server ended during the binding check".to_owned(),
    };
    Err(Error::Server(why).into())
}
