//! Arguments and wiring. Each command is a module with its arguments and a `run` that returns a report.

mod adapter;
mod approve;
mod audit;
mod challenge;
mod check;
mod doctor;
mod harden;
mod init;
mod install;
mod lock;
mod options;
mod prompt;
mod release;
mod restore;
mod review;
mod status;
#[cfg(test)]
mod verdicts;
mod verify;

use crate::error::{Context, Exit, Result};
use crate::git::Git;
use crate::repo::Repo;
use crate::report::Place;
use crate::report::{Format, Report};
use crate::{STACK_BYTES, invocation, paths};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

/// Attacks code with failing tests, locks them, and accepts a fix only on evidence that they ran, unchanged, and passed
#[derive(Parser)]
#[command(
    name = "cargo-forge",
    version,
    after_help = "\
Examples:
  cargo forge init && cargo forge lock tests/
  cargo forge harden
  cargo-forge verify --base origin/main

Exit codes: 0 good; 1 tests fail or findings are open; 2 could not judge; 3 tampering or cheating."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    folder: Option<std::path::PathBuf>,
    /// How to write the result
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// Show each command that is run, on standard error
    #[arg(long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Lock(lock::Lock),
    Check(check::Check),
    Verify(verify::Verify),
    Status(status::Status),
    Diff(check::Diff),
    Restore(restore::Restore),
    Approve(approve::Approve),
    Unlock(release::Unlock),
    Dispute(release::Dispute),
    Prove(harden::Prove),
    Harden(harden::Harden),
    Audit(audit::Audit),
    Review(review::Review),
    Rollback(review::Rollback),
    Doctor(doctor::Doctor),
    Install(install::Install),
    Hook(install::Hook),
    #[command(subcommand)]
    Challenge(challenge::Challenge),
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  cargo forge completions bash > ~/.local/share/bash-completion/completions/cargo-forge"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true, subcommand)]
    Adapter(adapter::Adapter),
    #[command(hide = true)]
    WatchNetwork(harden::WatchNetwork),
}

pub fn main() -> ExitCode {
    crate::platform::grow_heaps_in_large_steps();
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
    // Stacks count against a limit on the address space, and get a third of it.
    let _ = match crate::platform::address_space_limit().map(|bytes| bytes / 3 / STACK_BYTES as u64) {
        None => pool.build_global(),
        Some(0..2) => {
            return ExitCode::from(pool.num_threads(1).use_current_thread().build_global().map_or(2, |()| run()));
        }
        Some(stacks) => {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            pool.num_threads(cores.min(stacks as usize - 1)).build_global()
        }
    };
    let code = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run) {
        Ok(thread) => thread.join().unwrap_or(Exit::CannotJudge as u8),
        Err(_) => run(),
    };
    ExitCode::from(code)
}

fn run() -> u8 {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if invocation::is_through_cargo() {
        words.remove(1);
    }
    // Only help and usage errors name the command, so other runs do not search PATH for it.
    let matches = Arguments::command().try_get_matches_from(&words).unwrap_or_else(|_| {
        with_runnable_examples(Arguments::command()).bin_name(invocation::command()).get_matches_from(&words)
    });
    let Arguments { command, folder, format, verbose } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if verbose {
        crate::process::log_commands();
    }
    let name = matches.subcommand_name().unwrap_or_default();
    if let Some(folder) = folder {
        let entered = std::env::set_current_dir(&folder).cannot(|| format!("enter {}", folder.display()));
        if let Err(error) = entered {
            return publish(name, Err(error.remedy("give -C a folder that exists")), format) as u8;
        }
    }
    // Hooks, shims and `check` are waited for, and must stay quick.
    let prunes = matches!(command, Command::Init(_) | Command::Lock(_) | Command::Verify(_) | Command::Harden(_));
    let outcome = match command {
        Command::Init(command) => command.run(),
        Command::Lock(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Approve(command) => command.run(),
        Command::Unlock(command) => command.run(),
        Command::Dispute(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Prove(command) => command.run(),
        Command::Harden(command) => command.run(),
        Command::Review(command) => command.run(),
        Command::Rollback(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Install(command) => command.run(),
        Command::Challenge(command) => command.run(),
        Command::Hook(command) => return command.run(),
        Command::Completions { shell } => return completions(shell, format),
        Command::WatchNetwork(command) => return command.run(),
        Command::Adapter(command) => return command.run() as u8,
    };
    let exit = publish(name, outcome, format);
    if prunes {
        crate::prune::daily();
    }
    exit as u8
}

fn with_runnable_examples(command: clap::Command) -> clap::Command {
    let examples = command.get_after_help().map(|text| invocation::in_examples(&text.to_string()));
    examples.into_iter().fold(command, clap::Command::after_help).mut_subcommands(with_runnable_examples)
}

/// Freeing a large store takes longer than leaving it to the end of the process.
fn leave_to_exit<T>(large: T) {
    std::mem::forget(large);
}

fn completions(shell: clap_complete::Shell, format: Format) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "cargo-forge", &mut script);
    match format {
        Format::Text => u8::from(std::io::stdout().write_all(&script).is_err()),
        _ => {
            publish("completions", Ok(Report::default().with("script", String::from_utf8_lossy(&script))), format) as u8
        }
    }
}

/// GitHub resolves paths from the top of the work tree, even if the store is in a subfolder.
fn name_files_from_the_top(report: &mut Report) {
    let folder = Repo::here().ok().and_then(|repo| paths::from_disk(Git::top_level(&repo.root)?, &repo.root));
    let Some(folder) = folder.filter(|folder| !folder.is_empty()) else { return };
    for finding in &mut report.findings {
        let place = finding.place.get_or_insert_with(|| Place::file(crate::config::PATH));
        place.file = paths::join(&folder, &place.file);
    }
}

fn publish(command: &str, outcome: Result<Report>, format: Format) -> Exit {
    let is_error = outcome.is_err();
    let mut report = outcome.unwrap_or_else(Report::from);
    if matches!(format, Format::Github | Format::Sarif) {
        name_files_from_the_top(&mut report);
    }
    let text = report.render(command, format);
    let written = match format {
        Format::Text if is_error => anstream::stderr().write_all(text.as_bytes()),
        Format::Text => anstream::stdout().write_all(text.as_bytes()),
        _ => std::io::stdout().write_all(text.as_bytes()),
    };
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|_| format == Format::Github) {
        let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(report.job_summary(command).as_bytes()));
    }
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => report.exit().max(Exit::CannotJudge),
        _ => report.exit(),
    }
}
