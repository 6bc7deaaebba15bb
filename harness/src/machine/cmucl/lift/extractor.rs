//! Gets a declaration and machine code out of a running Lisp.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use callcheck_native::emit::cmucl::{Excerpt, Lifted, Variant};

use crate::program::child::Event;
use crate::program::lisp::compiler::{Compiler, Process};

const MARK: &str = "callcheck:";
const PATIENCE: Duration = Duration::from_secs(20);
/// How much of what a failed Lisp printed is quoted.
const QUOTED_LINES: usize = 12;

/// A running Lisp that answers each request with one marked line.
pub(super) struct Extractor {
    name: String,
    lisp: Process,
    /// What has been read of its assembly routines, which never move, by address and length.
    memory: HashMap<(u64, usize), Vec<u8>>,
}

impl Extractor {
    /// Starts a Lisp that is ready to compile.
    pub fn start(compiler: &Compiler) -> Result<Self> {
        Self::loading(compiler, include_str!("lift.lisp"))
    }

    /// What `declare.lisp` makes a Lisp say about its convention.
    pub fn declaration(compiler: &Compiler) -> Result<String> {
        Self::loading(compiler, include_str!("declare.lisp"))?.marked_line()
    }

    fn loading(compiler: &Compiler, source: &str) -> Result<Self> {
        let lisp = compiler.start()?;
        lisp.send(source.into());
        Ok(Self { name: compiler.name(), lisp, memory: HashMap::new() })
    }

    /// Lifts the function of each request.
    pub fn lift(&mut self, variant: &Variant, requests: &[String]) -> Result<Vec<Lifted>> {
        self.lisp.send(requests.concat());
        let about = |request: &String| format!("cannot lift {}", request.trim_end());
        let answers = requests.iter().map(|request| self.answer().with_context(|| about(request)));
        let answers = answers.collect::<Result<Vec<_>>>()?;
        let link = |[entry, address, code]: &[String; 3]| {
            let code = Excerpt { address: word(address)?, bytes: bytes(code)? };
            Lifted::new(variant, code, word(entry)?, |address, count| self.read(address, count))
        };
        answers.iter().map(link).collect()
    }

    fn read(&mut self, address: u64, count: usize) -> Result<Vec<u8>> {
        if !self.memory.contains_key(&(address, count)) {
            self.lisp.send(format!("(peek {address} {count})\n"));
            let [text] = self.answer()?;
            self.memory.insert((address, count), bytes(&text)?);
        }
        Ok(self.memory[&(address, count)].clone())
    }

    fn answer<const FIELDS: usize>(&mut self) -> Result<[String; FIELDS]> {
        let line = self.marked_line()?;
        let fields = Vec::from_iter(line.split_whitespace().map(String::from)).try_into();
        fields.ok().with_context(|| format!("{} answered `{line:.120}`", self.name))
    }

    /// The next line that starts with the mark, less the mark.
    fn marked_line(&mut self) -> Result<String> {
        let mut said = Vec::new();
        let fate = loop {
            match self.lisp.next_event(PATIENCE)? {
                Event::Line(line) => {
                    if let Some(answer) = line.strip_prefix(MARK) {
                        return Ok(answer.into());
                    }
                    // CMUCL prompts with a star, and echoes each definition.
                    if line.starts_with('*') {
                        said.clear();
                    } else if !line.trim().is_empty() && said.len() < QUOTED_LINES {
                        said.push(line);
                    }
                }
                Event::Ended(status) => break format!("ended ({status})"),
                Event::Stalled => break "stalled".into(),
            }
        };
        bail!("{} {fate}:\n{}", self.name, said.join("\n"))
    }
}

fn word(hex: &str) -> Result<u64> {
    u64::from_str_radix(hex, 16).with_context(|| format!("the Lisp gave `{hex}` for a word"))
}

fn bytes(hex: &str) -> Result<Vec<u8>> {
    hex.as_bytes().chunks(2).map(|digits| Ok(word(str::from_utf8(digits)?)? as u8)).collect()
}
