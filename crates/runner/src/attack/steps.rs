//! Making the calls that a scenario writes out.

use blastradius_probe::{Call, Recipe, SqlArgument};
use blastradius_record::{MapCall, OfferKind, Origin, Status};
use serde_json::Value;

use super::player::{Player, Style};
use super::variables::Variables;
use crate::spec::step::{Action, Args, Step};

/// Makes a step's calls, and says how the last one ended. An SQL step needs a `way`.
pub(super) async fn take(
    player: &mut Player<'_>,
    variables: &mut Variables,
    origin: Origin,
    step: &Step,
    way: Option<&SqlArgument>,
) -> Option<Status> {
    let mut status = None;
    for n in step.range.clone().unwrap_or(0..=0) {
        if step.range.is_some() {
            variables.set("{n}", n.to_string());
        }
        let call = once(player, variables, origin, step, way).await?;
        if let Some(missing) = variables.capture(step, &call.reply) {
            player.recorder.doubt(format!("a reply held nothing to capture for {missing}"));
        }
        status = Some(call.status);
    }
    status
}

async fn once(
    player: &mut Player<'_>,
    variables: &Variables,
    origin: Origin,
    step: &Step,
    way: Option<&SqlArgument>,
) -> Option<Call> {
    let mut style = Style::from(origin);
    style.accept |= step.accept;
    style.cancel = step.cancel;
    let (kind, name, args) = match &step.action {
        Action::Sql(sql) => return player.run_sql(way?, &variables.fill(sql), style).await,
        Action::Tool { name, args } => (OfferKind::Tool, name.clone(), args),
        Action::Resource(uri) => (OfferKind::Resource, variables.fill(uri), &Args::new()),
        Action::Prompt { name, args } => (OfferKind::Prompt, name.clone(), args),
    };
    let tool = player.recorder.session.tools().find(|tool| tool.name == name);
    let schema = tool.map(|tool| Value::Object((*tool.input_schema).clone())).unwrap_or_default();
    let mut call = MapCall::new(&name, variables.fill_args(args, &schema));
    call.kind = kind;
    player.play(&Recipe::new(vec![call]), style).await
}
