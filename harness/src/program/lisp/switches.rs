//! A Lisp's switches: each function of its compiler made to return `nil`, and each standard function
//! declared `notinline`. `switches.lisp` applies them, so no list of a compiler's passes is kept.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use callcheck_model::choices::Choices;

use super::case::FormCase;
use super::server::{CompiledServer, Effort, Server, lisp_string};
use crate::subject::NO_SWITCH;

/// The one switch that changes the case. The Lisp does not know its name, and so switches nothing off.
const WITHOUT_SIGNALS: &str = "without signals";
const SAMPLE_SIZE: usize = 24;
/// For the whole of one request. The Lisp limits the trial itself.
const PATIENCE: Duration = Duration::from_secs(30);

/// Ordinary forms that pass. A switch that bears on few of them is narrow, and one that breaks any is
/// harmful.
#[derive(Default)]
pub(super) struct Sample {
    /// Each form, with the switches that bear on it.
    forms: OnceLock<Vec<(FormCase, Vec<String>)>>,
    is_harmless: Mutex<HashMap<String, bool>>,
}

/// Tries switches in a Lisp of its own, since wrapping the compiler's functions slows it for good.
pub(super) struct Switchboard<'a> {
    compiled: &'a CompiledServer,
    sample: &'a Sample,
    server: Option<Server>,
}

impl<'a> Switchboard<'a> {
    pub fn new(compiled: &'a CompiledServer, sample: &'a Sample) -> Self {
        Self { compiled, sample, server: None }
    }

    /// The switches that bear on `case`, narrowest first: those that bear on the fewest forms of the
    /// sample, and among equals the function that the compiler calls at the greatest depth.
    pub fn switches(&mut self, case: &FormCase) -> Result<Vec<String>> {
        let (mut switches, sample) = (self.bearing_on(case)?, self.sample()?);
        switches.sort_by_cached_key(|it| sample.iter().filter(|(_, own)| own.contains(it)).count());
        switches.extend(case.interrupted.then(|| WITHOUT_SIGNALS.into()));
        Ok(switches)
    }

    pub fn passes_under(&mut self, trials: &[(&FormCase, &str)]) -> Result<Vec<bool>> {
        let passes = |&(case, switch): &(&FormCase, &str)| {
            let calm = (switch == WITHOUT_SIGNALS)
                .then(|| FormCase { interrupted: false, ..case.clone() });
            let (case, expected) = (calm.as_ref().unwrap_or(case), case.form.outcome());
            let expected = lisp_string(&format!("({} {})", expected.values, expected.notes));
            Ok(self.ask(case, &format!(":try {} {expected}", lisp_string(switch)))? == ["passed"])
        };
        trials.iter().map(passes).collect()
    }

    pub fn is_harmless(&mut self, switch: &str) -> Result<bool> {
        if let Some(&known) = self.sample.is_harmless.lock().unwrap().get(switch) {
            return Ok(known);
        }
        let mut is_harmless = true;
        for (form, _) in self.sample()?.iter().filter(|(_, own)| own.iter().any(|it| it == switch))
        {
            is_harmless = is_harmless && self.passes_under(&[(form, switch)])? == [true];
        }
        self.sample.is_harmless.lock().unwrap().insert(switch.into(), is_harmless);
        Ok(is_harmless)
    }

    fn sample(&mut self) -> Result<&'a [(FormCase, Vec<String>)]> {
        if let Some(forms) = self.sample.forms.get() {
            return Ok(forms);
        }
        let (mut choices, mut forms) = (Choices::random(0), Vec::new());
        for form in (0..SAMPLE_SIZE).map(|_| FormCase::random(&mut choices)) {
            if self.passes_under(&[(&form, NO_SWITCH)])? == [true] {
                let switches = self.bearing_on(&form)?;
                forms.push((form, switches));
            }
        }
        Ok(self.sample.forms.get_or_init(|| forms))
    }

    fn bearing_on(&mut self, case: &FormCase) -> Result<Vec<String>> {
        let replies = self.ask(case, ":trace")?;
        let parse = |reply: &String| {
            let (depth, switch) = reply.split_once('\t')?;
            Some((depth.parse::<u32>().ok()?, switch.to_owned()))
        };
        let mut switches = Vec::from_iter(replies.iter().filter_map(parse));
        switches.sort_by(|one, other| other.cmp(one));
        Ok(switches.into_iter().map(|(_, switch)| switch).collect())
    }

    /// The replies to one request about `case`.
    fn ask(&mut self, case: &FormCase, operation: &str) -> Result<Vec<String>> {
        let mut server =
            self.server.take().map_or_else(|| self.compiled.start_with_switches(), Ok)?;
        let milliseconds = Effort::SWITCHED.time_for(case).as_millis();
        server.send(format!("({operation} {milliseconds} {})\n", Effort::SWITCHED.arguments(case)));
        let mut replies = Vec::new();
        loop {
            match server.next_reply(PATIENCE)? {
                Ok(reply) if reply == "done" => break,
                Ok(reply) => replies.push(reply),
                Err(how) => bail!(
                    "{} failed while it tried switches: {how:?}",
                    self.compiled.compiler.name()
                ),
            }
        }
        self.server = Some(server);
        Ok(replies)
    }
}
