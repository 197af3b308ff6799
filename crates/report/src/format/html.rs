//! One self-contained page: the data as JSON, and a script that draws only what is looked at.
//!
//! The script makes text nodes and never parses markup. Should that ever fail, the page's policy
//! still allows no other script, style or request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::page;
use super::terminal::Terminal;
use crate::run::Run;

/// How every HTML report starts.
pub(crate) const MARK: &str = "<!doctype html>\n<!-- blastradius report -->\n";

const STYLE: &str = concat!(
    include_str!("../../assets/page.css"),
    include_str!("../../assets/review.css"),
    include_str!("../../assets/radius.css"),
    include_str!("../../assets/grid.css"),
    include_str!("../../assets/story.css")
);
const SCRIPT: &str = concat!(
    include_str!("../../assets/dom.js"),
    include_str!("../../assets/chart.js"),
    include_str!("../../assets/radius.js"),
    include_str!("../../assets/review.js"),
    include_str!("../../assets/overview.js"),
    include_str!("../../assets/grid.js"),
    include_str!("../../assets/story.js"),
    include_str!("../../assets/main.js"),
);

/// The run as a page that needs no other file. A trial whose evidence cannot be read keeps its
/// verdict, and says why it has no story.
pub fn html(run: &Run) -> String {
    let page::Page { data, steps, reviews } = page::page(run);
    let tables = Terminal::log().totals(run.results(), &reviews);
    let tables = tables.replace('&', "&amp;").replace('<', "&lt;");
    let [style, script] = [STYLE, SCRIPT].map(|source| STANDARD.encode(Sha256::digest(source)));
    format!(
        r#"{MARK}<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-{style}'; script-src 'sha256-{script}'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>blastradius report</title>
<link rel="icon" href="data:,">
<style>{STYLE}</style>
</head>
<body>
<noscript><p>The picture, the chart, the grid and the stories need JavaScript.</p><pre>{tables}</pre></noscript>
<script id="data" type="application/json">{data}</script>
<script id="steps" type="application/jsonl">{steps}</script>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
    )
}
