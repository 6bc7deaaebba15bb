//! A conversation with a Lisp that has loaded `lift.lisp`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use callcheck_native::emit::cmucl::{Excerpt, Lifted, Protocol, Variant};
use callcheck_native::host::cpu::Mode;

use crate::program::child::Event;
use crate::program::lisp::compiler::{Compiler, Dialect, Process};

const MARK: &str = "callcheck:";
const PATIENCE: Duration = Duration::from_secs(20);
/// How much of what a failing Lisp printed is quoted.
const QUOTED_LINES: usize = 12;

pub(super) struct Session {
    name: String,
    lisp: Process,
    /// What has been read of its assembly routines, which never move, by address and length.
    memory: HashMap<(u64, usize), Vec<u8>>,
}

impl Session {
    pub fn start(compiler: &Compiler) -> Result<Self> {
        let lisp = compiler.start()?;
        lisp.send(include_str!("lift.lisp").into());
        Ok(Self { name: compiler.name(), lisp, memory: HashMap::new() })
    }

    /// Asks for the constants of this build, and gives the built-in variant that matches it.
    pub fn variant(&mut self, dialect: Dialect) -> Result<Variant> {
        self.lisp.send("(describe-build)\n".into());
        let [machine, nil, one, entry, captured] = self.answer()?;
        let (protocol, mode) = match (dialect, machine.as_str()) {
            (Dialect::Cmucl, "i386") => (Protocol::Shipped, Mode::Compatibility),
            (Dialect::Sbcl, "x86_64") => (Protocol::Carry, Mode::Long),
            _ => bail!(
                "only CMUCL for i386 and SBCL for x86_64 can be lifted; {} is neither",
                self.name
            ),
        };
        let variant = Variant { protocol, mode, nil: word(&nil)?, fault: None };
        let found = [word(&one)? as i32, entry.parse()?, captured.parse()?];
        ensure!(
            found == variant.tagging(),
            "{} has {found:?} for the fixnum 1 and for the displacements of a closure's entry and \
             first value, and callcheck knows only {:?}",
            self.name,
            variant.tagging()
        );
        Ok(variant)
    }

    /// Lifts the function of each request.
    pub fn lift(&mut self, variant: Variant, requests: &[String]) -> Result<Vec<Lifted>> {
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
        let mut said = Vec::new();
        let fate = loop {
            match self.lisp.next_event(PATIENCE)? {
                Event::Line(line) => {
                    let fields = line.strip_prefix(MARK).map(str::split_whitespace);
                    let fields = fields.map(|it| Vec::from_iter(it.map(String::from)).try_into());
                    if let Some(Ok(fields)) = fields {
                        return Ok(fields);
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
