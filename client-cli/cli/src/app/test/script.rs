//! `test.toml`, as `docs/kits.md` gives it.

use crate::exit::Usage;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const MAX_FILE: u64 = 4 << 20;
/// In milliseconds. The clock gains at most two seconds in a batch.
const MAX_WAIT: u64 = 3_600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    #[serde(rename = "version")]
    _version: u32,
    /// What the tested application is deployed as.
    #[serde(default = "default_name")]
    pub name: String,
    #[serde(default)]
    pub migrate: String,
    #[serde(default)]
    pub applications: BTreeMap<String, Other>,
    #[serde(default)]
    pub grants: Vec<Grant>,
    pub steps: Vec<Step>,
}

fn default_name() -> String {
    "app".into()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Other {
    pub path: PathBuf,
    #[serde(default)]
    pub migrate: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub to: String,
    pub app: Option<String>,
    pub read: Option<String>,
    pub write: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    call: Option<String>,
    query: Option<String>,
    visit: Option<String>,
    wait: Option<u64>,
    pub form: Option<String>,
    pub app: Option<String>,
    #[serde(rename = "as")]
    pub acting_as: Option<String>,
    pub save: Option<String>,

    pub returns: Option<String>,
    pub contains: Option<String>,
    pub refused: Option<String>,
    pub fails: Option<String>,
    pub publishes: Option<Vec<String>>,
    pub max_fuel: Option<i64>,
}

#[derive(Clone, Copy)]
pub enum Doing<'a> {
    Call(&'a str),
    Query(&'a str),
    /// An HTTP method, and a path with its query.
    Visit(&'a str, &'a str),
    Wait(u64),
}

impl Script {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = splitbft_owner::read_text(path, MAX_FILE)?;
        Ok(Self::parse(&text).map_err(|cause| Usage(format!("{}: {cause}", path.display())))?)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let script: Self = splitbft_owner::parse_toml(text, VERSION)?;
        if script.steps.is_empty() {
            return Err("it has no steps; add one such as { call = \"increment\" }".into());
        }
        for (number, step) in (1..).zip(&script.steps) {
            step.doing().map_err(|cause| format!("step {number}: {cause}"))?;
        }
        Ok(script)
    }
}

impl Step {
    pub fn doing(&self) -> Result<Doing<'_>, String> {
        let expects_result =
            self.returns.is_some() || self.contains.is_some() || self.save.is_some();
        if [expects_result, self.refused.is_some(), self.fails.is_some()]
            .map(u8::from)
            .iter()
            .sum::<u8>()
            > 1
        {
            return Err("expect only one of a result, `refused` and `fails`".into());
        }
        match (&self.call, &self.query, &self.visit, self.wait) {
            (_, _, None, _) if self.form.is_some() => Err("`form` goes with `visit`".into()),
            (Some(line), None, None, None) => Ok(Doing::Call(line)),
            (None, Some(line), None, None) => Ok(Doing::Query(line)),
            (None, None, Some(line), None) => match line.split_once(' ') {
                Some((verb @ ("GET" | "POST" | "PUT" | "PATCH" | "DELETE"), target)) => {
                    Ok(Doing::Visit(verb, target))
                }
                _ => Err("write `visit` like \"GET /path\"".into()),
            },
            (None, None, None, Some(time @ ..=MAX_WAIT)) => Ok(Doing::Wait(time)),
            (None, None, None, Some(_)) => Err(format!("wait at most {MAX_WAIT} milliseconds")),
            _ => Err("give one of `call`, `query`, `visit` and `wait`".into()),
        }
    }

    /// With each `${NAME}` replaced by what an earlier step saved.
    pub fn with_values(&self, saved: &BTreeMap<String, String>) -> Self {
        let mut step = self.clone();
        let Self { call, query, visit, form, returns, contains, publishes, .. } = &mut step;
        let texts = [call, query, visit, form, returns, contains].into_iter().flatten();
        for text in texts.chain(publishes.iter_mut().flatten()) {
            for (name, value) in saved {
                *text = text.replace(&format!("${{{name}}}"), value);
            }
        }
        step
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = self.acting_as.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let app = self.app.as_ref().map(|name| format!("{name} ")).unwrap_or_default();
        match self.doing().map_err(|_| fmt::Error)? {
            Doing::Call(line) => write!(formatter, "{who}call {app}{line}"),
            Doing::Query(line) => write!(formatter, "{who}query {app}{line}"),
            Doing::Visit(verb, target) => write!(formatter, "{who}{verb} {app}{target}"),
            Doing::Wait(time) => write!(formatter, "wait {time} ms"),
        }
    }
}

#[test]
fn each_mistake_in_a_script_is_named() {
    for (steps, cause) in [
        ("", "no steps"),
        ("{ cal = 'a' }", "unknown field `cal`; did you mean `call`?"),
        ("{ call = 'a' }, { call = 'a', query = 'b' }", "step 2: give one of"),
        ("{ call = 'a', returns = '', refused = '' }", "only one of"),
        ("{ call = 'a', form = '' }", "goes with"),
        ("{ visit = '/' }", "GET /path"),
        ("{ wait = 3_600_001 }", "at most"),
    ] {
        let error = Script::parse(&format!("version = 1\nsteps = [{steps}]")).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Script::parse("version = 2\nsteps = []").err().unwrap().contains("version 2"));
}
