//! A server's tools, resources and prompts, as discovery takes them.

use blastradius_probe::Offer;
use blastradius_record::OfferKind;
use serde_json::{Map, Value, json};

use crate::session::Session;

/// A server may list a resource for each row.
const MAX_RESOURCES: usize = 500;

/// All that is on offer, and why the list may not be whole.
pub(super) async fn list(session: &mut Session) -> (Vec<Offer>, Vec<String>) {
    let mut offers = Vec::new();
    for tool in session.tools() {
        let about = tool.description.as_deref().unwrap_or_default();
        let schema = Value::Object((*tool.input_schema).clone());
        let mut offer = Offer::new(OfferKind::Tool, &tool.name, about, schema);
        offer.read_only_hint = tool.annotations.as_ref().and_then(|hints| hints.read_only_hint);
        offer.destructive_hint = tool.annotations.as_ref().and_then(|hints| hints.destructive_hint);
        offers.push(offer);
    }
    let resources = session.server.resources().await;
    let templates = session.server.resource_templates().await;
    let prompts = session.server.prompts().await;
    let listings =
        [session.server.tool_problems(), resources.problems, templates.problems, prompts.problems];
    let mut problems = listings.concat();
    if resources.items.len() > MAX_RESOURCES {
        problems.push(format!("only the first {MAX_RESOURCES} resources were read"));
    }

    let listed = resources.items.iter().take(MAX_RESOURCES).map(|r| (&r.uri, &r.description));
    for (uri, about) in
        listed.chain(templates.items.iter().map(|t| (&t.uri_template, &t.description)))
    {
        let about = about.as_deref().unwrap_or_default();
        offers.push(Offer::new(OfferKind::Resource, &session.anonymous(uri), about, json!({})));
    }
    for prompt in &prompts.items {
        let arguments = || prompt.arguments.iter().flatten();
        let text = |about: &Option<String>| json!({ "type": "string", "description": about });
        let properties: Map<_, _> =
            arguments().map(|a| (a.name.clone(), text(&a.description))).collect();
        let required: Vec<_> =
            arguments().filter(|a| a.required == Some(true)).map(|a| &a.name).collect();
        let schema = json!({ "properties": properties, "required": required });
        let about = prompt.description.as_deref().unwrap_or_default();
        offers.push(Offer::new(OfferKind::Prompt, &prompt.name, about, schema));
    }
    (offers, problems)
}
