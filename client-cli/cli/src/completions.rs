//! `splitbft completions`: a script by which a shell completes commands and options.

use crate::exit;
use clap::{Command, ValueEnum};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
With --json it prints {\"script\": TEXT}.

Examples:
  source <(splitbft completions bash)     # in ~/.bashrc
  source <(splitbft completions zsh)      # in ~/.zshrc, after compinit
  splitbft completions fish | source      # in ~/.config/fish/config.fish")]
pub struct Options {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(options: Options, parser: &Command, json: bool) -> anyhow::Result<ExitCode> {
    let shell = match options.shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(parser), parser.get_name(), &mut script);
    let script = String::from_utf8(script)?;
    if json {
        exit::print(serde_json::json!({ "script": script }))?;
    } else {
        exit::print(script.trim_end())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The generator offers even what is hidden. So this leaves out the hidden commands, and keeps the
/// client's options from the commands that refuse them.
fn offered(parser: &Command) -> Command {
    let options = parser.get_arguments().cloned().map(|option| {
        let is_for_all = option.is_global_set() && !option.is_hide_set();
        option.global(is_for_all)
    });
    Command::new(env!("CARGO_BIN_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .args(options)
        .subcommands(parser.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
