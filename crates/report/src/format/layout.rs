//! Fitting a document to a terminal's width.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use textwrap::{Options, WordSplitter};

use crate::doc::{Block, Cell, Line, Quote, Table, Tone};
use crate::text::{line, safe};

/// Starts every quoted line, so that a reply cannot pose as a line of the report.
const GUTTER: &str = "  │ ";
const INDENT: &str = "   ";
const GAP: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub width: usize,
    pub colour: bool,
}

impl Layout {
    /// For text that a program will show in a box of its own.
    pub(super) const UNWRAPPED: Self = Self { width: 1 << 20, colour: false };

    pub(super) fn render(self, doc: &[Block]) -> String {
        let blocks = doc.iter().map(|block| self.block(block)).filter(|lines| !lines.is_empty());
        let lines = blocks.collect::<Vec<_>>().join(&String::new());
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }

    fn block(self, block: &Block) -> Vec<String> {
        let captioned = |caption, body: Vec<String>| [self.text(caption, "", ""), body].concat();
        match block {
            Block::Heading(text) => {
                let style = Style::new().bold().underlined().force_styling(self.colour);
                let lines = wrap(&line(text), self.width);
                lines.iter().map(|line| style.apply_to(line).to_string()).collect()
            }
            Block::Text(text) => self.text(text, "", ""),
            Block::List(items) => {
                items.iter().flat_map(|item| self.text(item, "• ", "  ")).collect()
            }
            Block::Table(table) => self.table(table),
            Block::Together(blocks) => blocks.iter().flat_map(|block| self.block(block)).collect(),
            Block::Item(headline, body) => {
                let inner = Self { width: self.width - INDENT.len(), ..self };
                let body = body.iter().flat_map(|block| inner.block(block));
                let body = body.map(|line| format!("{INDENT}{line}"));
                self.text(headline, "", INDENT).into_iter().chain(body).collect()
            }
            Block::Quote(caption, quote) => captioned(caption, self.quote(quote)),
            Block::Listing(caption, lines) => captioned(
                caption,
                lines.iter().flat_map(|l| self.text(l, "  ", "      ")).collect(),
            ),
            // Never wrapped, so that it can be pasted.
            Block::Command(caption, command) => {
                captioned(caption, vec![format!("  {}", line(command))])
            }
        }
    }

    fn paint(self, tone: Tone, text: &str) -> String {
        let style = Style::new().force_styling(self.colour && !text.is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Dim => style.dim(),
            Tone::Good => style.green(),
            Tone::Warn => style.yellow(),
            Tone::Bad => style.red(),
        };
        style.apply_to(text).to_string()
    }

    fn text(self, text: &Line, first: &str, rest: &str) -> Vec<String> {
        let lines = wrap(&line(&text.text), self.width - rest.len());
        let indents = [first].into_iter().chain(std::iter::repeat(rest));
        indents
            .zip(lines)
            .map(|(indent, l)| format!("{indent}{}", self.paint(text.tone, &l)))
            .collect()
    }

    /// The note starts on a line of its own, with a mark that needs no colour.
    fn quote(self, quote: &Quote) -> Vec<String> {
        let parts = [
            (&quote.before, Tone::Plain, GUTTER),
            (&quote.note, Tone::Warn, "  ▶ "),
            (&quote.after, Tone::Plain, GUTTER),
        ];
        let mut lines = Vec::new();
        for (text, tone, gutter) in parts.into_iter().filter(|(text, ..)| !text.is_empty()) {
            let text = safe(text.trim_end()).replace('\t', "    ");
            let wrapped = wrap(&text, self.width - measure_text_width(gutter));
            lines.extend(wrapped.iter().map(|line| format!("{gutter}{}", self.paint(tone, line))));
        }
        lines
    }

    /// Columns are first narrowed by wrapping, then closed up. Those that still do not fit go in a further table.
    fn table(self, table: &Table) -> Vec<String> {
        let header: Vec<Cell> =
            table.header.iter().map(|name| vec![Tone::Strong.of(name)]).collect();
        let rows = || [&header].into_iter().chain(&table.rows);
        let measure = |column: usize, size: fn(&str) -> usize| {
            let sizes = rows().flat_map(|row| &row[column]).map(|text| size(&line(&text.text)));
            sizes.max().unwrap_or(0).clamp(1, self.width / 2 - GAP)
        };
        let longest_word = |text: &str| text.split(' ').map(measure_text_width).max().unwrap_or(0);
        let least: Vec<usize> = (0..header.len()).map(|c| measure(c, longest_word)).collect();
        let most: Vec<usize> = (0..header.len()).map(|c| measure(c, measure_text_width)).collect();
        let fits = |gap: usize| least.iter().map(|w| w + gap).sum::<usize>() - gap <= self.width;
        let gap = if table.numeric && !fits(GAP) && fits(1) { 1 } else { GAP };
        let total = |columns: &[usize], widths: &[usize]| {
            columns.iter().map(|&column| widths[column] + gap).sum::<usize>() - gap
        };

        let mut pages = vec![vec![0]];
        for column in 1..header.len() {
            match pages.last_mut() {
                Some(page) if total(page, &least) + gap + least[column] <= self.width => {
                    page.push(column)
                }
                _ => pages.push(vec![0, column]),
            }
        }
        let pages = pages.iter().map(|columns| {
            let mut widths = most.clone();
            while total(columns, &widths) > self.width {
                let slack = columns.iter().filter(|&&column| widths[column] > least[column]);
                let Some(&widest) = slack.max_by_key(|&&column| widths[column]) else { break };
                widths[widest] -= 1;
            }
            let rule = |name: &str, mark: &str| {
                let name = truncate_str(name, self.width, "…");
                let rest = total(columns, &widths).saturating_sub(measure_text_width(&name));
                self.paint(Tone::Dim, &format!("{name}{}", mark.repeat(rest)))
            };
            let row = |row: &[Cell]| self.row(row, columns, &widths, gap, table.numeric);
            let mut lines = row(&header);
            lines.push(rule("", "─"));
            for (n, cells) in table.rows.iter().enumerate() {
                let group = table.groups.get(&n);
                lines.extend(group.map(|name| rule(&format!("{} ", line(name)), "┄")));
                lines.extend(row(cells));
            }
            lines
        });
        pages.collect::<Vec<_>>().join(&String::new())
    }

    fn row(
        self,
        cells: &[Cell],
        columns: &[usize],
        widths: &[usize],
        gap: usize,
        numeric: bool,
    ) -> Vec<String> {
        let fill = |&column: &usize| -> Vec<String> {
            let lines = cells[column].iter().flat_map(|text| {
                let wrapped = wrap(&line(&text.text), widths[column]);
                wrapped.into_iter().map(|line| self.paint(text.tone, &line))
            });
            lines.collect()
        };
        let filled: Vec<Vec<String>> = columns.iter().map(fill).collect();
        let height = filled.iter().map(Vec::len).max().unwrap_or(0);
        let line = |n: usize| {
            let padded = columns.iter().zip(&filled).map(|(&column, lines)| {
                let side = if numeric && column > 0 { Alignment::Right } else { Alignment::Left };
                pad_str(lines.get(n).map_or("", String::as_str), widths[column], side, None)
            });
            padded.collect::<Vec<_>>().join(&" ".repeat(gap))
        };
        (0..height).map(line).collect()
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}
