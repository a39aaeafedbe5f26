//! Transcripts: frames written as text, each with the output that the pages give for it.

mod functions;
mod outcomes;
mod player;
mod scope;
mod summary;
mod syntax;

use crate::notation::wrapped;
use crate::{Compartment, Failure, Subject};
use player::{Player, mistake};
use std::collections::BTreeSet;
use syntax::{Line, Statement};

/// A file of `transcripts/`.
#[derive(Clone, Copy)]
pub struct Transcript<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

macro_rules! embedded {
    ($($name:literal)*) => {
        [$(Transcript {
            name: concat!($name, ".txt"),
            text: include_str!(concat!("../../transcripts/", $name, ".txt")),
        }),*]
    };
}

/// The definitions that every case begins with.
pub const PRELUDE: Transcript = embedded!("prelude")[0];

/// The simplest come first, so that the first failure is the easiest to read.
pub const TRANSCRIPTS: &[Transcript] = &embedded! {
    "frames" "seats" "checkpoints" "preparation" "new-view" "confirmation" "provision" "batches"
    "sessions" "reads" "principals" "access" "deploy" "services" "calls" "ticks" "quota"
    "idempotency" "import" "epochs" "recovery" "fuel" "limits"
};

/// What playing a transcript showed.
#[derive(Default)]
pub struct Performance {
    pub cases: usize,
    pub frames: usize,
    /// The rules that had a frame taken, and those that had one turned down.
    pub accepted: BTreeSet<String>,
    pub refused: BTreeSet<String>,
    /// The transcript with the outputs that came, or empty if it is not for this compartment.
    pub text: String,
}

impl Transcript<'_> {
    /// Fails if the subject differs from the reference, or both from an output line.
    pub fn check(
        &self,
        subject: &dyn Subject,
        compartment: Compartment,
    ) -> Result<Performance, Box<Failure>> {
        self.play(&PRELUDE, subject, compartment, true)
    }

    /// Ignores the output lines unless `is_strict`, so that they can be written anew.
    pub fn play(
        &self,
        prelude: &Transcript,
        subject: &dyn Subject,
        compartment: Compartment,
        is_strict: bool,
    ) -> Result<Performance, Box<Failure>> {
        let (opening, lines) = (prelude.lines()?, self.lines()?);
        let mut parts = lines.chunk_by(|_, next| !matches!(next.statement, Statement::Case(_)));
        let head = parts.next().unwrap_or_default();
        let is_for_it = head.iter().any(|line| match &line.statement {
            Statement::Compartments(names) => names.iter().any(|name| name == compartment.name()),
            _ => false,
        });
        let mut performance = Performance::default();
        if !is_for_it {
            return Ok(performance);
        }
        performance.text = head.iter().map(|line| format!("{}\n", line.text)).collect();
        for case in parts {
            let failed = |failure| self.placed(failure, case, &case[0], &[]);
            let mut player = Player::new(subject, compartment).map_err(failed)?;
            for (file, lines) in [(prelude, &opening[..]), (self, head)] {
                for line in lines {
                    player.play(&line.statement).map_err(|it| file.placed(it, case, line, &[]))?;
                }
            }
            self.play_case(&mut player, case, is_strict, &mut performance)?;
            performance.cases += 1;
            performance.frames += player.frames;
            player.close().map_err(failed)?;
        }
        Ok(performance)
    }

    fn play_case(
        &self,
        player: &mut Player,
        case: &[Line],
        is_strict: bool,
        performance: &mut Performance,
    ) -> Result<(), Box<Failure>> {
        let mut rules: &[String] = &[];
        for (index, line) in case.iter().enumerate() {
            match &line.statement {
                Statement::Output => continue,
                Statement::Rule(named) => rules = named,
                _ => {}
            }
            performance.text += &format!("{}\n", line.text);
            let expected =
                case.get(index + 1).filter(|it| matches!(it.statement, Statement::Output));
            let expected = expected.map_or("", |line| &line.text);
            let failed = |mut failure: Box<Failure>| {
                failure.problem += format!("\n{}\n{expected}", line.text).trim_end();
                self.placed(failure, case, line, rules)
            };
            let summaries = player.play(&line.statement).map_err(failed)?;
            if !matches!(line.statement, Statement::Input(..)) {
                continue;
            }
            for summary in &summaries {
                let Performance { accepted, refused, .. } = performance;
                if summary.is_refusal { refused } else { accepted }.extend(rules.iter().cloned());
            }
            let output = wrapped("< ", 4, &player::shown(summaries));
            if is_strict && output != expected {
                return Err(failed(Failure::new(format!("the output was\n{output}\nand not"))));
            }
            performance.text += &format!("{output}\n");
        }
        Ok(())
    }

    fn lines(&self) -> Result<Vec<Line>, Box<Failure>> {
        syntax::lines(self.text)
            .map_err(|(number, error)| mistake(error).during(format!("{}:{number}", self.name)))
    }

    fn placed(
        &self,
        mut failure: Box<Failure>,
        case: &[Line],
        line: &Line,
        rules: &[String],
    ) -> Box<Failure> {
        let Statement::Case(title) = &case[0].statement else { unreachable!("cut there") };
        let named = if rules.is_empty() { String::new() } else { format!("{}, ", rules.join(" ")) };
        failure.rules = rules.into();
        failure.during(format!("{named}{}:{}: {title}", self.name, line.number))
    }
}
