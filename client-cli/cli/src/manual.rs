//! `splitbft manual`: a manual page for each command, made from its help.

use crate::exit;
use anyhow::Context;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

#[derive(clap::Args)]
#[command(after_help = "\
It replaces the pages of an earlier version, and prints each file's name. With --json it prints \
{\"files\": [NAME, ...]}.

Example:
  splitbft manual ~/.cargo/share/man/man1     # found if ~/.cargo/bin is on the PATH
  man splitbft-put")]
pub struct Options {
    /// Where to put the pages. It is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(options: Options, parser: Command, json: bool) -> anyhow::Result<ExitCode> {
    let mut parser = parser.disable_help_subcommand(true);
    parser.build();
    let (folder, mut files) = (options.folder, Vec::new());
    fs::create_dir_all(&folder)
        .and_then(|()| write_pages(&parser, &folder, &mut files))
        .with_context(|| format!("cannot write in {folder:?}; name a folder of your own"))?;
    exit::print(if json {
        serde_json::json!({ "files": files }).to_string()
    } else {
        files.join("\n")
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_pages(command: &Command, folder: &Path, files: &mut Vec<String>) -> io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    let file = folder.join(format!("{name}.1"));
    fs::write(&file, page(command, name)?)?;
    files.push(file.display().to_string());
    visible(command).try_for_each(|command| write_pages(command, folder, files))
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

fn page(command: &Command, name: &str) -> io::Result<Vec<u8>> {
    let (prose, sections) = after_help(command);
    // The library's own synopsis lists every option, each without its value.
    let usage = command.clone().render_usage().to_string().replacen("Usage: ", "", 1);
    let (man, mut page) = (Man::new(command.clone().override_usage(usage)), Vec::new());
    // The library's title loses its empty date, which shifts the fields after it.
    let source = concat!(env!("CARGO_BIN_NAME"), " ", env!("CARGO_PKG_VERSION"));
    let title = [&name.to_uppercase(), "1", "\"\"", source];
    // Options and page names must stay whole, to be searched for and pasted.
    Roff::new().control("TH", title).control("nh", []).control("ad", ["l"]).to_writer(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    prose.to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if visible(command).next().is_some() {
        man.render_subcommands_section(&mut page)?;
    }
    sections.to_writer(&mut page)?;
    if let Some((parent, _)) = command.get_bin_name().and_then(|name| name.rsplit_once(' ')) {
        let parent = roman(format!("{}(1)", parent.replace(' ', "-")));
        Roff::new().control("SH", ["SEE ALSO"]).text([parent]).to_writer(&mut page)?;
    }
    Ok(page)
}

/// The text below a command's options: its opening prose, and then the sections that lines such as
/// `Examples:` begin. The library would reflow all of it, examples too, under one heading.
fn after_help(command: &Command) -> (Roff, Roff) {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (mut prose, mut sections, mut heading) = (Roff::new(), Roff::new(), None);
    for paragraph in text.split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
        let is_title = |title: &str| !title.starts_with(' ') && !title.contains(['.', '\n']);
        let titled = paragraph.split_once(":\n  ").filter(|(title, _)| is_title(title));
        heading = titled.map(|(title, _)| title).or(heading);
        let roff = if heading.is_some() { &mut sections } else { &mut prose };
        match titled {
            Some((title, _)) => roff.control("SH", [title.to_uppercase().as_str()]),
            None => roff.control("PP", []),
        };
        let body = titled.map_or(paragraph, |(title, _)| &paragraph[title.len() + 2..]);
        let is_code = body.starts_with("  ") && heading.is_some_and(|it| it.starts_with("Example"));
        roff.control(if is_code { "nf" } else { "fi" }, []);
        for line in body.lines() {
            roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
        }
    }
    (prose, sections)
}
