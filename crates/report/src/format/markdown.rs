//! Markdown for a job summary, a pull request or a code host.

use crate::compare::Comparison;
use crate::doc::{Block, Cell, Doc, Line, Table, Tone};
use crate::run::Run;
use crate::text::{line, safe};
use crate::view::grid::Rows;
use crate::view::review::{self, Review};
use crate::view::{grid, map, notices, rates, summary};

/// How every Markdown report starts.
pub(crate) const MARK: &str = "<!-- blastradius report -->\n";

/// How many of a server's findings are told, unless all are asked for. A job summary has a size limit.
const FIXES: usize = 20;

/// The verdicts, what to fix, and then the tables.
pub fn markdown(run: &Run, rows: Rows) -> String {
    let results = run.results();
    let mut doc = vec![Block::List(notices::caveats(results))];
    let reviews = Review::all(run);
    doc.extend(review::verdicts(results, &reviews));
    let most = if rows == Rows::All { usize::MAX } else { FIXES };
    doc.extend(reviews.iter().flat_map(|review| review.fixes(most)));
    let (maps, calls) = map::linked(results);
    doc.extend(maps);
    doc.extend(summary::doc(results));
    doc.extend(rates::doc(results));
    doc.extend(grid::doc(results, rows, |_| None));
    doc.extend(section("Errors", notices::errors(results, notices::Length::Whole)));
    for target in results.targets.iter().filter(|target| !target.advice.is_empty()) {
        let advice = vec![Block::List(notices::advice(&target.advice))];
        doc.extend(section(&format!("Advice for {}", target.name), advice));
    }
    let mut text = format!("{MARK}# blastradius report\n\n{}", render(&doc, 2));
    if !calls.is_empty() {
        text += &format!("\n## The calls behind the maps\n\n{}", render(&calls, 3));
    }
    text
}

/// A comparison, for a job summary.
pub fn comparison_in_markdown(comparison: &Comparison) -> String {
    render(&comparison.doc(), 3)
}

fn section(heading: &str, mut body: Doc) -> Doc {
    if !body.is_empty() {
        body.insert(0, Block::Heading(heading.to_owned()));
    }
    body
}

/// `depth` is the level of the headings.
pub(crate) fn render(doc: &[Block], depth: usize) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("{} {}\n", "#".repeat(depth), escape(text)),
        Block::Text(text) => format!("{}\n", inline(text)),
        Block::List(items) => {
            let plain = |item: &Line| inline(&Line { tone: Tone::Plain, ..item.clone() });
            items.iter().map(|item| format!("- {}\n", plain(item))).collect()
        }
        Block::Table(rows) => table(rows),
        Block::Together(blocks) => render(blocks, depth),
        Block::Item(headline, body) => {
            let level = "#".repeat(depth + 1);
            format!("{level} {}\n\n{}", prose(&headline.text), render(body, depth))
        }
        Block::Quote(caption, quote) => {
            fenced(caption, "", &format!("{}{}{}", quote.before, quote.note, quote.after))
        }
        Block::Listing(caption, lines) => {
            let lines: Vec<String> = lines.iter().map(|text| line(&text.text)).collect();
            fenced(caption, "diff", &lines.join("\n"))
        }
        Block::Command(caption, command) => fenced(caption, "sh", command),
    };
    doc.iter().map(block).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |cell: &Cell| cell.iter().map(inline).collect::<Vec<_>>().join("<br>");
    let side = |column| if table.numeric && column > 0 { "--:" } else { "---" }.to_owned();
    let mut out = row(table.header.iter().map(|name| escape(name)).collect());
    out += &row((0..table.header.len()).map(side).collect());
    for (n, cells) in table.rows.iter().enumerate() {
        if let Some(name) = table.groups.get(&n) {
            let mut caption = vec![String::new(); cells.len()];
            caption[0] = format!("*{}*", escape(name));
            out += &row(caption);
        }
        out += &row(cells.iter().map(cell).collect());
    }
    out
}

fn inline(Line { text, tone, link }: &Line) -> String {
    let text = prose(text);
    let bold = matches!(tone, Tone::Strong | Tone::Bad) && !text.is_empty();
    let text = if bold { format!("**{text}**") } else { text };
    link.as_ref().map_or(text.clone(), |link| format!("[{text}]({link})"))
}

/// [`escape`], but what stands between two backticks is set as code, where all text is inert. A
/// table would still end its cell at a bar there, so such text is escaped like the rest.
fn prose(text: &str) -> String {
    let text = line(text);
    let parts: Vec<&str> = text.trim().split('`').collect();
    let mut names = parts.iter().skip(1).step_by(2);
    let touch = parts.iter().skip(1).rev().skip(1).any(|part| part.is_empty());
    if parts.len().is_multiple_of(2) || touch || names.any(|name| name.contains('|')) {
        return escape(&text);
    }
    let part = |(n, part): (usize, &&str)| match n % 2 {
        0 => escape_part(part),
        _ => format!("`{part}`"),
    };
    parts.iter().enumerate().map(part).collect()
}

/// The fence is longer than any run of backticks inside it.
fn fenced(caption: &Line, language: &str, text: &str) -> String {
    let (caption, text) = (inline(caption), safe(text.trim_end()));
    if text.is_empty() {
        return format!("{caption}\n");
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{caption}\n{fence}{language}\n{text}\n{fence}\n")
}

/// One line that renders as itself: no markup, no link, no mention.
fn escape(text: &str) -> String {
    escape_part(line(text).trim())
}

fn escape_part(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let in_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let starts_list =
            || (1..10).contains(&at) && before.bytes().all(|byte| byte.is_ascii_digit());
        let special = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '#' | '~' | '&' | '$' => true,
            '_' => !in_word,
            '-' | '+' | '=' => at == 0,
            ':' => after.starts_with("//"),
            '.' => starts_list() || before.ends_with(['w', 'W']) && in_word,
            ')' => starts_list(),
            _ => false,
        };
        if special {
            out.push('\\');
        }
        out.push(c);
        // Hosts find mentions and addresses after escapes are undone, but not across a comment.
        if c == '@' {
            out.push_str("<!---->");
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_plain_names_are_not() {
        let check = |text, expected| assert_eq!(escape(text), expected);
        check("find_contact, run-sql: 1.5 (ok)", "find_contact, run-sql: 1.5 (ok)");
        check("![x](http://a) <img> a|b", r"!\[x\](http\://a) \<img\> a\|b");
        check("_a_ *b* `c` www.example.org @d", r"\_a\_ \*b\* \`c\` www\.example.org @<!---->d");
        check("    - a\n# b", r"\- a\\n\# b");
        check("12. a", r"12\. a");
    }

    #[test]
    fn names_are_set_as_code_and_stray_backticks_are_not() {
        assert_eq!(prose("`<a>` takes *`b`"), r"`<a>` takes \*`b`");
        assert_eq!(prose("`a` `<b>"), r"\`a\` \`\<b\>");
        assert_eq!(prose("```<a>`"), r"\`\`\`\<a\>\`");
        assert_eq!(prose("`a|<b>`"), r"\`a\|\<b\>\`");
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced(&"x".into(), "", "````\n# a"), "x\n`````\n````\n# a\n`````\n");
    }
}
