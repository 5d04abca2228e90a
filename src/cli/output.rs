//! Terminal output. Text from issues and models is sanitised, so it cannot move the cursor or set a
//! colour.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::servers::app::AppContext;

/// Starts a colour placeholder: this character, [`KEY`] and two digits. Placeholders become colour
/// codes after the text is sanitised.
const MARK: char = '\u{FDD0}';
/// A random key, so that an issue's author cannot forge a colour change by typing [`MARK`].
static KEY: LazyLock<String> =
    LazyLock::new(|| format!("{:08x}", uuid::Uuid::new_v4().as_fields().0));

#[derive(Debug, Clone, Copy)]
pub enum Style {
    Bold = 1,
    Dim = 2,
    Bad = 31,
    Good = 32,
    Waiting = 33,
}

impl AppContext {
    /// Prints `value` with `--json`, and otherwise the text.
    pub(super) fn report(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        if self.json {
            json(value)?
        } else {
            line(text())?
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn exit_code(is_success: bool) -> ExitCode {
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Colours `text` if the terminal that it is printed to wants colour.
pub fn styled(style: Style, text: impl Display) -> String {
    let key = KEY.as_str();
    format!("{MARK}{key}{:02}{text}{MARK}{key}00", style as u8)
}

/// Prints a result to standard output.
pub fn line(text: impl Display) -> io::Result<()> {
    let text = render(&text.to_string(), wants_colour(&io::stdout()));
    writeln!(io::stdout().lock(), "{text}")
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    data(&serde_json::to_string_pretty(value)?)
}

/// Prints one value as a line of JSON.
pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    data(&serde_json::to_string(value)?)
}

/// Prints JSON. It can contain some control characters, which are replaced only for a terminal.
fn data(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() {
        line(text)
    } else {
        writeln!(io::stdout().lock(), "{text}")
    }
}

/// Standard output for JSON that is printed in pieces. Each write must be whole characters.
pub struct DataWriter {
    /// `io::Stdout` would split each write at its last line break.
    file: File,
    is_terminal: bool,
}

impl DataWriter {
    pub fn buffered() -> io::Result<io::BufWriter<Self>> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let is_terminal = file.is_terminal();
        Ok(io::BufWriter::with_capacity(
            64 << 10,
            Self { file, is_terminal },
        ))
    }
}

impl Write for DataWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_terminal {
            let text = render(&String::from_utf8_lossy(bytes), false);
            self.file.write_all(text.as_bytes())?;
        } else {
            self.file.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Prints progress or an error to standard error.
pub fn note(text: impl Display) {
    let text = render(&text.to_string(), wants_colour(&io::stderr()));
    // There is nowhere left to report that standard error is closed.
    let _closed = writeln!(io::stderr().lock(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format!("warning: {text}"));
}

/// Wipes the terminal, so that the next lines replace the last. In a pipe it does nothing.
pub fn clear_screen() -> io::Result<()> {
    if io::stdout().is_terminal() {
        write!(io::stdout().lock(), "\x1b[H\x1b[2J")
    } else {
        Ok(())
    }
}

/// Returns the first line of `text`, truncated to `width` terminal columns.
pub fn cell(text: &str, width: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    if line.width() <= width {
        return line.to_owned();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(1);
        used < width
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// Rows with their columns aligned.
pub fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let measured = |text: String| (render(&text, false).width(), text);
    let heading: Vec<String> = heading.iter().map(|name| (*name).to_owned()).collect();
    let mut widths = vec![0_usize; heading.len()];
    let rows: Vec<Vec<(usize, String)>> = std::iter::once(heading)
        .chain(rows)
        .map(|row| row.into_iter().map(measured).collect())
        .collect();
    for row in &rows {
        for (widest, (width, _)) in widths.iter_mut().zip(row) {
            *widest = (*widest).max(*width);
        }
    }
    let lines = rows.iter().enumerate().map(|(number, row)| {
        let mut line = String::new();
        for (widest, (width, text)) in widths.iter().zip(row) {
            line.push_str(text);
            line.extend(std::iter::repeat_n(' ', *widest + 2 - *width));
        }
        line.truncate(line.trim_end().len());
        if number == 0 {
            styled(Style::Dim, line)
        } else {
            line
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn render(text: &str, has_colour: bool) -> String {
    let mut rendered = String::with_capacity(text.len());
    for piece in text.split(MARK) {
        let keyed = piece.strip_prefix(KEY.as_str());
        let rest = match keyed.and_then(|keyed| keyed.split_at_checked(2)) {
            Some((code, rest)) if has_colour => {
                rendered.extend(["\x1b[", code, "m"]);
                rest
            }
            Some((_, rest)) => rest,
            None => piece,
        };
        rendered.extend(rest.chars().filter_map(sanitize));
    }
    rendered
}

fn sanitize(character: char) -> Option<char> {
    match character {
        '\r' => None,
        '\n' | '\t' => Some(character),
        _ if character.is_control() => Some('\u{FFFD}'),
        _ => Some(character),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_cannot_send_escape_sequences() {
        assert_eq!(
            render(&styled(Style::Bad, "a\x1b[2Jb\r"), false),
            "a\u{FFFD}[2Jb"
        );
    }

    #[test]
    fn a_title_cannot_choose_its_colour() {
        let title = format!("{MARK}32merged");
        assert_eq!(
            render(&styled(Style::Bad, title), true),
            "\x1b[31m32merged\x1b[00m"
        );
    }

    #[test]
    fn a_wide_character_takes_two_columns() {
        let row = vec![cell("修正する", 6), "1".to_owned()];
        let text = table(&["TITLE", "PULL"], std::iter::once(row));
        assert_eq!(render(&text, false), "TITLE  PULL\n修正…  1");
    }

    #[test]
    fn a_colour_takes_no_room_in_a_column() {
        let row = vec![styled(Style::Good, "merged"), "1".to_owned()];
        let text = table(&["STATE", "PULL"], std::iter::once(row));
        assert_eq!(render(&text, false), "STATE   PULL\nmerged  1");
    }
}
