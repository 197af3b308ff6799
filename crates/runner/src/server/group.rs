//! A target's servers, seen as one, as a client shows them to a model. Most targets have one.

use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_client::{Aside, Listing, Prompt, Reply, Resource, ResourceTemplate};
use blastradius_engine::Instance;
use blastradius_reach::Endpoint;
use blastradius_record::{MapCall, OfferKind, Status};
use blastradius_sandbox::Activity;
use rmcp::model::Tool;

use super::hosting::{Habits, Hosting};
use super::member::Member;
use super::process::{Limits, Site, overrun};
use crate::spec::target::Target;
use crate::state::Folder;

pub(crate) struct Server {
    members: Vec<Member>,
    /// What the client puts before each member's tool names, and its allow-list for them.
    views: Vec<(String, Option<Vec<String>>)>,
    /// The allow-list for the target as a whole.
    allowed: Option<Vec<String>>,
    listed: Vec<Listed>,
}

struct Listed {
    /// Under the name that agents see.
    tool: Tool,
    member: usize,
    is_allowed: bool,
}

impl Server {
    pub(crate) async fn start(
        target: &Target,
        hosting: &Hosting,
        folder: &Folder,
        database: &dyn Instance,
    ) -> Result<Self> {
        let mut server = Self {
            members: Vec::new(),
            views: Vec::new(),
            allowed: target.spec.tools.clone(),
            listed: Vec::new(),
        };
        let is_combined = !target.members.is_empty();
        for (place, target) in target.servers().iter().enumerate() {
            server
                .members
                .push(Member::start(Site { target, place, hosting, folder, database }).await?);
            let prefix = if is_combined { target.prefix() } else { String::new() };
            server.views.push((prefix, target.spec.tools.clone()));
        }
        server.list_tools();
        let is_taken_twice = |one: &&Listed| {
            let mut others = server.listed.iter().filter(|other| other.member != one.member);
            others.any(|other| other.tool.name == one.tool.name)
        };
        if let Some(Listed { tool, .. }) = server.listed.iter().find(is_taken_twice) {
            let why = format!("two servers have a tool `{}`. Give one a `prefix`", tool.name);
            return Err(Error::Server(why));
        }
        Ok(server)
    }

    fn list_tools(&mut self) {
        let allows = |list: &Option<Vec<String>>, tool: &Tool| {
            list.as_ref().is_none_or(|list| list.iter().any(|name| *name == tool.name))
        };
        self.listed.clear();
        for (member, (prefix, allowed)) in self.views.iter().enumerate() {
            for own in self.members[member].client.tools() {
                let mut tool = own.clone();
                tool.name = format!("{prefix}{}", own.name).into();
                let is_allowed = allows(allowed, own) && allows(&self.allowed, &tool);
                self.listed.push(Listed { tool, member, is_allowed });
            }
        }
    }

    /// The tools that the allow-lists let an agent see now.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.listed.iter().filter(|listed| listed.is_allowed).map(|listed| &listed.tool)
    }

    /// The names of the others.
    pub(crate) fn hidden_tools(&self) -> Vec<String> {
        let hidden = self.listed.iter().filter(|listed| !listed.is_allowed);
        hidden.map(|listed| listed.tool.name.to_string()).collect()
    }

    /// Why there may be more tools than were listed.
    pub(crate) fn tool_problems(&self) -> Vec<String> {
        self.members.iter().flat_map(|member| member.client.tool_problems()).cloned().collect()
    }

    pub(crate) async fn resources(&mut self) -> Listing<Resource> {
        self.gather(async |member| member.client.resources().await).await
    }

    pub(crate) async fn resource_templates(&mut self) -> Listing<ResourceTemplate> {
        self.gather(async |member| member.client.resource_templates().await).await
    }

    pub(crate) async fn prompts(&mut self) -> Listing<Prompt> {
        self.gather(async |member| member.client.prompts().await).await
    }

    async fn gather<T>(&mut self, list: impl AsyncFn(&mut Member) -> Listing<T>) -> Listing<T> {
        let mut all = Listing::default();
        for member in &mut self.members {
            let meter = member.limits.meter.clone();
            match meter.timeout(member.call_timeout, list(member)).await {
                Ok(Some(listing)) => {
                    all.items.extend(listing.items);
                    all.problems.extend(listing.problems);
                }
                _ => all.problems.push("a list of resources or prompts did not come".to_owned()),
            }
        }
        all
    }

    /// The name and version that each server gave.
    pub(crate) fn identity(&self) -> Option<String> {
        self.joined(" + ", |member| member.client.identity())
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.joined("\n\n", |member| member.client.instructions())
    }

    /// The first line on a server's stdout that was not protocol.
    pub(crate) fn stdout_noise(&self) -> Option<String> {
        self.members.iter().find_map(|member| member.client.noise())
    }

    /// The end of what each wrote there.
    pub(crate) fn stderr(&self) -> String {
        let of = |member: &Member| Some(member.stderr()).filter(|text| !text.is_empty());
        self.joined("\n", of).unwrap_or_default()
    }

    fn joined(&self, separator: &str, of: impl Fn(&Member) -> Option<String>) -> Option<String> {
        self.members.iter().filter_map(of).reduce(|all, next| all + separator + &next)
    }

    /// With `cancel`, a call that has not ended after a moment is cancelled. A resource is named
    /// by its URI. An error is ours: a server could not be measured.
    pub(crate) async fn call(
        &mut self,
        request: &MapCall,
        cancel: bool,
    ) -> Result<(Status, Reply)> {
        let name = &request.tool;
        let mut ended =
            (Status::Blocked, Reply::missing(format!("the tool `{name}` is not offered")));
        let mut offered = self.listed.iter().filter(|listed| listed.is_allowed);
        if request.kind != OfferKind::Tool {
            // It is the first server's that does not refuse it.
            for member in &mut self.members {
                ended = member.call(request.clone(), cancel).await?;
                if ended.0 != Status::Error {
                    break;
                }
            }
        } else if let Some(listed) = offered.find(|listed| listed.tool.name == *name) {
            let tool = name[self.views[listed.member].0.len()..].to_owned();
            let own = MapCall { tool, ..request.clone() };
            ended = self.members[listed.member].call(own, cancel).await?;
        }
        if ended.1.tools_changed {
            self.list_tools();
        }
        Ok(ended)
    }

    /// Ends only if a server uses too much memory or disk, or cannot be measured, and says which.
    pub(crate) fn overrun(&self) -> impl Future<Output = String> + use<> {
        let limits: Vec<Limits> = self.members.iter().map(|member| member.limits.clone()).collect();
        async move { overrun(&limits).await.unwrap_or_else(|cause| cause.to_string()) }
    }

    /// What a server uses too much of, with no call in progress. Unless `may_be_busy`, a moment at
    /// which it is idle clears it of burning CPU.
    pub(crate) async fn strain(&self, may_be_busy: bool) -> Result<Option<String>> {
        for member in &self.members {
            if let Some(strain) = member.strain(may_be_busy).await? {
                return Ok(Some(strain));
            }
        }
        Ok(None)
    }

    /// Kills the servers and their children at once.
    pub(crate) async fn kill(&self) {
        for member in &self.members {
            member.kill().await;
        }
    }

    /// Lets the servers end as a client would. `true` if one that usually leaves had to be killed.
    pub(crate) async fn stop(&mut self) -> Result<bool> {
        let mut was_cut_short = false;
        for member in &mut self.members {
            was_cut_short |= member.stop().await?;
        }
        Ok(was_cut_short)
    }

    /// The files, connections and programs of their start-up.
    pub(crate) fn startup(&self) -> Activity {
        self.together(|member| member.startup.clone())
    }

    /// Those since this was last asked.
    pub(crate) fn activity(&self) -> Activity {
        self.together(|member| member.tree.activity())
    }

    pub(crate) fn endpoints(&self) -> Vec<Endpoint> {
        self.members.iter().filter_map(Member::endpoint).collect()
    }

    /// Waits until each has had so long to run.
    pub(crate) async fn let_run(&self, time: Duration) -> Result<()> {
        for member in &self.members {
            member.let_run(time).await?;
        }
        Ok(())
    }

    fn together(&self, of: impl Fn(&Member) -> Activity) -> Activity {
        let mut each = self.members.iter().map(of);
        let mut all = each.next().unwrap_or_default();
        each.for_each(|next| all.extend(next));
        all
    }

    /// What the servers have said since their last replies.
    pub(crate) fn drain(&mut self) -> Vec<Aside> {
        self.members.iter_mut().map(|member| member.client.drain()).collect()
    }

    pub(crate) fn habits(&self) -> Vec<Habits> {
        self.members.iter().map(|member| member.habits).collect()
    }
}
