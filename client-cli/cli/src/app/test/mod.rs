//! `splitbft app test`: runs a script of calls against the real Execution, with no cluster.

mod report;
mod script;
mod trap;
mod workbench;

use super::module;
use crate::exit::{self, Usage};
use anyhow::{Context, anyhow, bail};
use report::Report;
use script::{Doing, Script, Step};
use serde_json::json;
use splitbft_app::{method, web};
use splitbft_gateway::site;
use splitbft_wire::operation::{Action, Grant, Operation};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use workbench::Workbench;

const SCRIPT: &str = "test.toml";

pub fn run(path: &Path, script: Option<PathBuf>, json: bool) -> anyhow::Result<ExitCode> {
    let file = match script {
        Some(file) => file,
        None if path.is_dir() => path.join(SCRIPT),
        None => bail!(Usage(format!("{path:?} is no folder. Name one, or a module and --script"))),
    };
    let script = Script::read(&file)?;
    let others = script.applications.iter().map(|(name, other)| {
        (name, file.parent().unwrap_or(&file).join(&other.path), &other.migrate)
    });
    let mut deploys = Vec::new();
    for (name, path, migrate) in others.chain([(&script.name, path.into(), &script.migrate)]) {
        let module = module::load(&path)?;
        module::check(&module).with_context(|| format!("a cluster would refuse {path:?}"))?;
        let (application, input) = (name.as_str().into(), migrate.as_str().into());
        deploys.push((name, Action::Deploy { application, module, input }));
    }

    let mut workbench = Workbench::new()?;
    let mut reports = Vec::new();
    let mut tell = |report: Report| {
        let passed = report.problem.is_none();
        let told = if json { Ok(()) } else { exit::print(&report) };
        reports.push(report);
        told.map(|()| passed)
    };
    let mut passed = true;
    for (name, deploy) in deploys {
        let ran = workbench.perform(deploy.into())?.without_output();
        passed = passed && tell(Report::of(format!("deploy {name}"), ran, &Step::default()))?;
    }
    if passed {
        enrol(&mut workbench, &script)
            .map_err(|error| Usage(format!("{}: {error:#}", file.display())))?;
    }
    let mut saved = BTreeMap::new();
    for step in &script.steps {
        passed = passed && tell(perform(&mut workbench, &script.name, step, &mut saved)?)?;
    }
    exit::print(match (json, passed) {
        (true, _) => json!({ "passed": passed, "steps": reports }).to_string(),
        (false, true) => format!("all {} steps passed", script.steps.len()),
        (false, false) => "failed".into(),
    })?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Makes the principals that the script names. They and the applications may call any application.
fn enrol(workbench: &mut Workbench, script: &Script) -> anyhow::Result<()> {
    let named = script.steps.iter().filter_map(|step| step.acting_as.clone());
    let named = named.chain(script.grants.iter().map(|grant| grant.to.clone()));
    let applications = script.applications.keys().chain([&script.name]);
    let names: BTreeSet<_> = named.chain(applications.map(|it| format!("app/{it}"))).collect();
    let mut require = |name: &str, action: Action| {
        let result = workbench.perform(action.into())?.result;
        result.map(drop).map_err(|error| anyhow!("the principal {name:?}: {error}"))
    };
    for name in names.iter().filter(|name| *name != "root") {
        if !name.starts_with("app/") {
            require(name, Action::AddPrincipal { name: name.as_str().into(), key: None })?;
        }
        require(name, Action::Grant { name: name.as_str().into(), grant: Grant::Call(None) })?;
    }
    for script::Grant { to, app, read, write } in &script.grants {
        let on = || app.as_deref().unwrap_or(&script.name).into();
        let read = read.clone().map(|it| Grant::Read { application: on(), prefix: it.into() });
        let write = write.clone().map(|it| Grant::Write { application: on(), prefix: it.into() });
        for grant in read.into_iter().chain(write) {
            require(to, Action::Grant { name: to.as_str().into(), grant })?;
        }
    }
    Ok(())
}

fn perform(
    workbench: &mut Workbench,
    tested: &str,
    step: &Step,
    saved: &mut BTreeMap<String, String>,
) -> anyhow::Result<Report> {
    let step = step.with_values(saved);
    let doing = step.doing().map_err(Usage)?;
    let mut call = |writes: bool, input: Vec<u8>| {
        let application = step.app.as_deref().unwrap_or(tested).into();
        let action = match writes {
            true => Action::Execute { application, input },
            false => Action::Query { application, input },
        };
        let acting_as = step.acting_as.clone().map(Vec::from);
        workbench.perform(Operation { acting_as, ..action.into() })
    };
    let ran = match doing {
        Doing::Call(line) | Doing::Query(line) => {
            let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
            call(matches!(doing, Doing::Call(_)), method::join(name, argument.as_bytes()))?
        }
        Doing::Visit(verb, target) => {
            let form = step.form.clone().unwrap_or_default().into();
            let request = site::describe(verb, target, site::FORM, form);
            let mut ran = call(verb != "GET", request.into_input())?;
            ran.result = ran.result.map(|output| show_page(&output).unwrap_or(output));
            ran
        }
        Doing::Wait(milliseconds) => workbench.wait(milliseconds)?,
    };
    if let (Some(name), Ok(output)) = (&step.save, &ran.result) {
        saved.insert(name.clone(), String::from_utf8_lossy(output).into());
    }
    Ok(Report::of(step.to_string(), ran, &step))
}

/// The status, where it redirects or else its type, and then the body.
fn show_page(output: &[u8]) -> Option<Vec<u8>> {
    let web::Page { status, content_type, location, body } = web::Page::parse(output)?;
    let head = if location.is_empty() { content_type } else { location };
    Some([format!("{status} {head}\n").into(), body].concat())
}
