use super::options::{Against, Scope};
use crate::error::Result;
use crate::report::{Report, count, listed};
use crate::trust::recover::{self, Restored};

/// Put the locked text back, and keep every other edit
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge restore\n  cargo forge restore tests/test_money.py")]
pub struct Restore {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
}

impl Restore {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let Restored { files, backup, afterwards } =
            recover::restore(&repo, &self.against.check_options(), &selection)?;
        let backup = backup.map(|folder| folder.display().to_string());
        let mut findings = afterwards.findings();
        for finding in findings.iter_mut().filter(|finding| finding.remedy.contains("cargo forge restore")) {
            finding.remedy = "`restore` cannot fix this without the locked text, or without undoing other work: \
                fix it by hand, or ask a person to `approve`"
                .into();
        }
        let summary = format!("restored {}; {}", count(files.len(), "file"), afterwards.summary(&findings));
        let kept = backup.iter().map(|folder| format!("{:>10} the replaced versions in {folder}", "Kept"));
        let lines = listed("Restored", &files).into_iter().chain(kept).collect();
        Ok(Report { findings, lines, ..Report::new(summary) }.with("restored", files).with("backup", backup))
    }
}
