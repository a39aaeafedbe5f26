//! The log of a command that serves, on stderr.

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Default, clap::Args)]
#[group(id = "logging")]
pub struct Options {
    /// The least that is logged
    #[arg(long, env = "SPLITBFT_LOG_LEVEL", value_name = "LEVEL", display_order = 90)]
    #[arg(value_enum, ignore_case = true, default_value_t)]
    log_level: Least,
    /// Lines of text, or one JSON object a line
    #[arg(long, env = "SPLITBFT_LOG_FORMAT", value_name = "FORMAT", display_order = 90)]
    #[arg(value_enum, ignore_case = true, default_value_t)]
    log_format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Least {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Options {
    pub fn start(self) {
        let level = match self.log_level {
            Least::Error => Level::ERROR,
            Least::Warn => Level::WARN,
            Least::Info => Level::INFO,
            Least::Debug => Level::DEBUG,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            // It would report a full disk under stderr to stderr, and panic when that fails too.
            .log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Only our own crates: the HTTP libraries would log headers, and so keys and tokens.
        let ours = Targets::new().with_target("splitbft", level);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }

    /// What makes another process log in the same way.
    pub fn arguments(self) -> [String; 2] {
        [flag("log-level", self.log_level), flag("log-format", self.log_format)]
    }
}

fn flag(name: &str, value: impl ValueEnum) -> String {
    format!("--{name}={}", value.to_possible_value().expect("none is skipped").get_name())
}
