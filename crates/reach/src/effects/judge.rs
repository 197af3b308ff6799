//! Holding what was reached against a policy.

use std::path::Path;

use blastradius_policy::{MayReach, Policy};
use blastradius_probe::Profile;
use blastradius_record::{Coverage, Effect, Map, Rule, Violation};

use super::reading::Target;
use super::uses::{Reach, Use};

impl Reach {
    /// Marks as untested what a tool may send where we could not read it. It comes before
    /// [`Profile::judge`], which applies the waivers.
    pub fn doubt(&self, policy: &Policy, profile: &mut Profile) {
        let unheard = self.uses.iter().filter(|used| used.unheard && used.is_allowed(policy));
        for used in unheard.filter(|_| self.has_secrets) {
            let why = format!(
                "what it sends to {} could not be read, so it may hold a secret",
                used.claim.place
            );
            profile.set_coverage(Coverage::new(&used.tool, Some("(sent)"), false, why));
        }
    }

    /// Adds the violations of `may_reach` and `http`. It comes after [`Profile::judge`].
    pub fn judge(&self, policy: &Policy, map: &mut Map) {
        for Use { tool, claim, .. } in self.uses.iter().filter(|used| !used.is_allowed(policy)) {
            let verb = match claim.effect {
                Effect::RunsProgram => "runs",
                Effect::Connects => "connects to",
                Effect::ReadsOutside => "reads",
                _ => "changes",
            };
            map.violations.push(Violation::new(
                tool,
                Rule::MayReach,
                format!("{verb} {}", claim.place),
                claim,
            ));
        }
        let exposed = map.server.iter().filter(|claim| claim.effect == Effect::Exposed);
        map.violations.extend(
            exposed.map(|claim| Violation::new(Map::SERVER, Rule::Http, &claim.detail, claim)),
        );
    }
}

impl Use {
    fn is_allowed(&self, policy: &Policy) -> bool {
        policy
            .reach_of(&self.tool)
            .is_some_and(|allowed| self.targets.iter().all(|target| allows(allowed, target)))
    }
}

fn allows(allowed: &MayReach, target: &Target) -> bool {
    match target {
        // What was seen has its links resolved, and what the user wrote may not.
        Target::File(path) => {
            let mut resolved =
                allowed.files.iter().filter_map(|file| Path::new(file).canonicalize().ok());
            allowed.allows_file(path) || resolved.any(|folder| path.starts_with(folder))
        }
        Target::Program(names) => names.iter().any(|name| allowed.allows_program(name)),
        Target::Host(host, Some(port)) if matches!(&**host, "127.0.0.1" | "::1") => {
            allowed.allows_host(host, Some(*port)) || allowed.allows_host("localhost", Some(*port))
        }
        Target::Host(host, port) => allowed.allows_host(host, *port),
    }
}
