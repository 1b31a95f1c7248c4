//! The interactive shell, and scripts from a pipe.

use std::io::{BufRead, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use signal_hook::consts::SIGINT;

use crate::refusal::Refusal;
use crate::{Engine, Format, printable};

const HELP: &str =
    "End a query with ;   \\d lists the tables   \\d TABLE describes one   \\q quits";
const HISTORY_ENTRIES: usize = 1000;

impl Engine {
    /// Runs the statements on standard input, which end with `;`.
    ///
    /// On a terminal, lines can be edited and are kept in `history`, and Ctrl-C stops a query. From
    /// a pipe, every statement is tried, and the result is an error if any failed.
    pub fn shell(&self, history: &Path, format: Format) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let shell = Shell { engine: self, format, runtime, interrupted: Arc::default() };
        if std::io::stdin().is_terminal() { shell.converse(history) } else { shell.run_script() }
    }
}

struct Shell<'a> {
    engine: &'a Engine,
    format: Format,
    runtime: tokio::runtime::Runtime,
    interrupted: Arc<AtomicBool>,
}

impl Shell<'_> {
    fn converse(&self, history: &Path) -> Result<()> {
        let handler = signal_hook::flag::register(SIGINT, self.interrupted.clone())?;
        let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.build();
        let mut editor = DefaultEditor::with_config(config)?;
        // There is none at first, and the shell also serves a farm that it may not write to.
        let _ = editor.load_history(history);
        warn(HELP);
        let mut input = Input::default();
        'session: loop {
            let line = match editor.readline(if input.is_empty() { "sql> " } else { "...> " }) {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => {
                    input = Input::default();
                    continue;
                }
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error.into()),
            };
            self.interrupted.store(false, Relaxed);
            // Pasted text comes as one line.
            for entry in line.lines().flat_map(|line| input.push(line)).collect::<Vec<_>>() {
                if is_quit(&entry) {
                    break 'session;
                }
                editor.add_history_entry(&entry)?;
                let _ = editor.append_history(history);
                self.run(&entry)?;
            }
        }
        signal_hook::low_level::unregister(handler);
        Ok(())
    }

    fn run_script(&self) -> Result<()> {
        let (mut input, mut failures) = (Input::default(), 0);
        'script: for line in std::io::stdin().lock().lines() {
            for entry in input.push(&line?) {
                if is_quit(&entry) {
                    break 'script;
                }
                failures += usize::from(!self.run(&entry)?);
            }
        }
        if !input.is_empty() {
            failures += usize::from(!self.run(&input.0)?);
        }
        match failures {
            0 => Ok(()),
            1 => bail!("a statement failed"),
            _ => bail!("{failures} statements failed"),
        }
    }

    /// Whether the entry succeeded. Only a failure to write ends the shell.
    fn run(&self, entry: &str) -> Result<bool> {
        let words: Vec<_> = entry.trim_end_matches(';').split_whitespace().collect();
        let sql = match words[..] {
            ["\\d" | "\\dt"] => "SELECT table_name, count(*) AS columns FROM columns \
                                 GROUP BY 1 ORDER BY 1"
                .to_string(),
            ["\\d", table] if self.engine.layouts().any(|t| t.name == table) => {
                format!(
                    "SELECT column_name, unit, description FROM columns WHERE table_name = '{table}'"
                )
            }
            ["\\d", table] => {
                warn(&format!("error: there is no table {table}; \\d lists them"));
                return Ok(false);
            }
            _ if entry.starts_with('\\') => {
                warn(HELP);
                return Ok(entry == "\\?");
            }
            _ => entry.to_string(),
        };
        let mut out = BufWriter::new(std::io::stdout().lock());
        let done = self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.interruption() => Err(Refusal::cancelled().into()),
                done = self.engine.write(&sql, self.format, &mut out) => done,
            }
        });
        out.flush()?;
        match done {
            Err(error) if error.is::<std::io::Error>() => Err(error),
            Err(error) => {
                warn(&format!("error: {error:#}"));
                Ok(false)
            }
            Ok(()) => Ok(true),
        }
    }

    async fn interruption(&self) {
        while !self.interrupted.load(Relaxed) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

fn is_quit(entry: &str) -> bool {
    matches!(entry.trim_end_matches(';'), "\\q" | "quit" | "exit")
}

fn warn(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

/// The text of an unfinished statement.
#[derive(Default)]
struct Input(String);

impl Input {
    /// Adds a line, and takes the statements or the command that it completes.
    fn push(&mut self, line: &str) -> Vec<String> {
        let command = line.trim();
        if self.is_empty() && (command.starts_with('\\') || is_quit(command)) {
            return vec![command.to_string()];
        }
        self.0.extend([line, "\n"]);
        let mut entries = Vec::new();
        while let Some(end) = self.first_end() {
            let statement: String = self.0.drain(..end).collect();
            if !is_blank(&statement) {
                entries.push(statement.trim().to_string());
            }
        }
        entries
    }

    /// Just past the first `;` that is outside quotes and comments.
    fn first_end(&self) -> Option<usize> {
        let ends_statement = |end: &usize| {
            let tokens = Tokenizer::new(&GenericDialect, &self.0[..*end]).tokenize();
            tokens.is_ok_and(|tokens| tokens.last() == Some(&Token::SemiColon))
        };
        self.0.match_indices(';').map(|(at, _)| at + 1).find(ends_statement)
    }

    fn is_empty(&self) -> bool {
        is_blank(&self.0)
    }
}

fn is_blank(text: &str) -> bool {
    let is_filler = |token: &Token| matches!(token, Token::Whitespace(_) | Token::SemiColon);
    Tokenizer::new(&GenericDialect, text).tokenize().is_ok_and(|all| all.iter().all(is_filler))
}
