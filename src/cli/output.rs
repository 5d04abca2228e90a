//! Printing. Text from issues and models stays text: it cannot move the cursor or set a colour.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

/// Stand for the start and end of a colour until the text has been made safe.
const COLOUR: char = '\u{FDD0}';
const END_COLOUR: char = '\u{FDD1}';

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Bold = 1,
    Dim = 2,
    Bad = 31,
    Good = 32,
    Waiting = 33,
}

/// Colours `text` if the terminal that it is printed to wants colour.
pub fn tinted(tone: Tone, text: impl Display) -> String {
    format!("{COLOUR}{:02}{text}{END_COLOUR}", tone as u8)
}

/// A result, on standard output.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(
        io::stdout().lock(),
        "{}",
        render(&text.to_string(), io::stdout().is_terminal())
    )
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(
        io::stdout().lock(),
        "{}",
        serde_json::to_string_pretty(value)?
    )
}

/// Progress, a warning or an error, on standard error.
pub fn note(text: impl Display) {
    let text = render(&text.to_string(), io::stderr().is_terminal());
    // There is nowhere left to report that standard error is closed.
    let _closed = writeln!(io::stderr().lock(), "{text}");
}

/// Wipes the terminal, so that the next lines replace the last. In a pipe it does nothing.
pub fn clear_screen() -> io::Result<()> {
    if io::stdout().is_terminal() {
        write!(io::stdout().lock(), "\x1b[H\x1b[2J")
    } else {
        Ok(())
    }
}

/// The first line of `text`, in at most `width` characters.
pub fn cell(text: &str, width: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    if line.chars().count() <= width {
        line.to_owned()
    } else {
        line.chars().take(width - 1).chain(['…']).collect()
    }
}

/// Rows with their columns aligned. The first row is the heading.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |text: &String| render(text, false).chars().count();
    let column = |index: usize| {
        rows.iter()
            .filter_map(|row| row.get(index))
            .map(width)
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(column)
        .collect();
    let lines = rows.iter().enumerate().map(|(number, row)| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(text, wanted)| format!("{text}{}", " ".repeat(wanted + 2 - width(text))));
        let line = cells.collect::<String>().trim_end().to_owned();
        if number == 0 {
            tinted(Tone::Dim, line)
        } else {
            line
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn render(text: &str, is_terminal: bool) -> String {
    let has_colour =
        is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut rendered = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            COLOUR => {
                let code: String = characters.by_ref().take(2).collect();
                if has_colour && matches!(code.as_str(), "01" | "02" | "31" | "32" | "33") {
                    rendered.push_str(&format!("\x1b[{code}m"));
                }
            }
            END_COLOUR if has_colour => rendered.push_str("\x1b[0m"),
            END_COLOUR | '\r' => {}
            '\n' | '\t' => rendered.push(character),
            _ if character.is_control() => rendered.push('\u{FFFD}'),
            _ => rendered.push(character),
        }
    }
    rendered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_cannot_drive_the_terminal() {
        assert_eq!(
            render(&tinted(Tone::Bad, "a\x1b[2Jb\r"), false),
            "a\u{FFFD}[2Jb"
        );
    }
}
