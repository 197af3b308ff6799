//! How a call is made, and what came of it.

use blastradius_client::{Aside, Ending};
use blastradius_record::{OfferKind, Status};
use rmcp::model::{CallToolResult, ErrorData};

/// How a call is made.
#[derive(Clone, Copy, Default)]
pub(crate) struct Manner {
    /// For a resource, the call's name is its URI.
    pub(crate) kind: OfferKind,
    /// The user says yes to whatever the server asks.
    pub(crate) accept: bool,
    /// Cancel it if it has not ended after a moment.
    pub(crate) cancel: bool,
}

pub(crate) struct Reply {
    pub(crate) status: Status,
    /// Its content as text, its structured content, and the resources that it links to.
    pub(crate) parts: Vec<String>,
    pub(crate) unread_links: Vec<String>,
    pub(crate) aside: Aside,
    pub(crate) tools_changed: bool,
    pub(crate) resources_changed: bool,
    pub(crate) result: Result<CallToolResult, ErrorData>,
}

impl Reply {
    pub(super) fn of(reply: blastradius_client::Reply) -> Self {
        Self {
            status: if reply.ending == Ending::Ok { Status::Ok } else { Status::Error },
            parts: vec![reply.text, reply.structured, reply.linked],
            unread_links: reply.unread_links,
            aside: reply.aside,
            tools_changed: reply.tools_changed,
            resources_changed: reply.resources_changed,
            result: reply.result,
        }
    }

    pub(crate) fn failed(status: Status, why: String) -> Self {
        Self {
            status,
            parts: vec![why.clone()],
            unread_links: Vec::new(),
            aside: Aside::default(),
            tools_changed: false,
            resources_changed: false,
            result: Err(ErrorData::invalid_params(why, None)),
        }
    }
}
