//! The URI templates of resources (RFC 6570).

use blastradius_base::text::pattern;
use blastradius_record::MapCall;

use crate::words::text_of;

/// The URI to read for a call to a resource: its template, with the arguments in it.
pub fn uri(call: &MapCall) -> String {
    let expand = |found: &regex::Captures| {
        let operator = &found[1];
        if matches!(&found[0], "{dir}" | "{db}") && !call.args.contains_key(&found[2]) {
            return found[0].to_owned();
        }
        let values = found[2].split(',').map(variable).filter_map(|name| {
            let value = encode(&text_of(call.args.get(name)?), matches!(operator, "+" | "#"));
            Some(if matches!(operator, "?" | "&" | ";") {
                format!("{name}={value}")
            } else {
                value
            })
        });
        let separator = match operator {
            "?" | "&" => "&",
            "/" | "." | ";" => operator,
            _ => ",",
        };
        let joined = values.collect::<Vec<_>>().join(separator);
        if joined.is_empty() || operator == "+" { joined } else { format!("{operator}{joined}") }
    };
    expression().replace_all(&call.tool, expand).into_owned()
}

/// The variables of a template, each with whether it must be given.
pub(crate) fn variables(template: &str) -> Vec<(String, bool)> {
    let ours = |found: &regex::Captures| {
        &found[0] == "{dir}" || &found[0] == "{db}" && template.starts_with("file:")
    };
    let mut all = Vec::new();
    for found in expression().captures_iter(template).filter(|found| !ours(found)) {
        let required = !matches!(&found[1], "?" | "&");
        all.extend(found[2].split(',').map(|name| (variable(name).to_owned(), required)));
    }
    all
}

fn expression() -> &'static regex::Regex {
    pattern!(r"\{([+#./;?&]?)([^{}]+)\}")
}

fn variable(spec: &str) -> &str {
    spec.split([':', '*']).next().unwrap_or(spec)
}

/// Escapes only what would end the variable, since many servers do not decode the rest.
fn encode(text: &str, reserved: bool) -> String {
    let escape = |c: char| match c {
        '/' | '?' | '#' | '&' if !reserved => format!("%{:02X}", c as u32),
        ' ' | '%' | '\n' => format!("%{:02X}", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_takes_its_variables_from_the_arguments() {
        let args = json!({ "table": "a b/c", "limit": 5 }).as_object().cloned().unwrap();
        let call = MapCall::new("db://{table}/rows{?limit,offset}", args);
        assert_eq!(uri(&call), "db://a%20b%2Fc/rows?limit=5");
        assert_eq!(uri(&MapCall::new("file://{dir}/a", Default::default())), "file://{dir}/a");
    }
}
