//! What becomes of a new report: it is signed, saved, printed and perhaps uploaded.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use firstcall_diagnosis::{Diagnosis, Evidence, Local, diagnose};
use firstcall_report::catalogue::FIRST_CALL;
use firstcall_report::{DeleteToken, Profile, Report, SecretKey, SignedReport, validity};

use super::upload;
use crate::client::Server;
use crate::commands::args::OutputArgs;
use crate::files::home::{self, HomeFolder};
use crate::files::output::{OutputFile, OutputKind};
use crate::measure::survey::Measured;
use crate::ui;

/// A report, and the file that it went to. One that could not be written is still shown.
pub(super) struct Saved {
    signed: SignedReport,
    pub(super) file: Result<PathBuf>,
    local: Local,
}

pub(crate) struct Reporter {
    home: HomeFolder,
    key: SecretKey,
    /// The key could not be stored, and is lost when this process ends.
    ephemeral_key: bool,
    /// Where the user wants the report, besides the home folder.
    pub(crate) output: Option<OutputFile>,
}

impl Reporter {
    /// Checks that a report can be saved and sent, before any time is spent on measuring.
    pub(crate) fn prepare(delivery: &OutputArgs, kind: OutputKind) -> Result<Self> {
        let home = HomeFolder::find();
        let output = delivery.output.as_deref();
        let output = output
            .map(|file| OutputFile::open(file, kind))
            .transpose()?;
        if delivery.upload {
            Server::chosen(delivery.to.server.clone())?;
        }
        let needs_output = |error| anyhow!("{error:#}. Or name a file with --output");
        let (key, ephemeral_key) = match home.key() {
            Ok(key) => (key, false),
            // A damaged key is an error. An unwritable home folder is common on clusters, and is
            // not.
            Err(error) if error.is::<firstcall_report::Error>() => return Err(error),
            Err(error) if output.is_none() => return Err(needs_output(error)),
            Err(error) => {
                ui::note(&format!("Signing with a key that is not kept: {error:#}."));
                (home::new_key()?, true)
            }
        };
        if output.is_none() {
            home.check_writable().map_err(needs_output)?;
        }
        Ok(Self {
            home,
            key,
            ephemeral_key,
            output,
        })
    }

    pub(super) fn save(&self, measured: Measured, output: Option<&OutputFile>) -> Result<Saved> {
        let Measured { report, local, .. } = measured;
        self.sign_and_save(&report, local, output)
    }

    /// Saves and perhaps uploads the report of `explain`, whose diagnosis the user has just read.
    /// Standard output is the command's, so all that is said goes to standard error.
    pub(crate) fn deliver_explained(
        &self,
        report: &Report,
        shown: &Diagnosis,
        delivery: &OutputArgs,
    ) -> Result<()> {
        let saved = self.sign_and_save(report, Local::default(), self.output.as_ref())?;
        self.publish(&saved, delivery, Some(shown), ui::print_stderr)
    }

    fn sign_and_save(
        &self,
        report: &Report,
        local: Local,
        output: Option<&OutputFile>,
    ) -> Result<Saved> {
        let signed = SignedReport::sign(report, &self.key).context("cannot sign the report")?;
        let kept = self.home.save(&signed);
        let asked = output.map(|file| {
            file.write(&(signed.to_json() + "\n"))?;
            anyhow::Ok(file.path().to_owned())
        });
        let file = match (asked, kept) {
            (Some(Err(error)), Ok(kept)) => Err(anyhow!(
                "{error:#}. The report is safe in {}",
                kept.display()
            )),
            (Some(file), _) | (None, file) => file,
        };
        Ok(Saved {
            signed,
            file,
            local,
        })
    }

    /// Prints, and perhaps uploads, each report. An error with one does not stop the others.
    pub(super) fn deliver_all(&self, saved: Vec<Saved>, delivery: &OutputArgs) -> Result<ExitCode> {
        let started = |one: &Saved| one.signed.report().median(&FIRST_CALL).is_some();
        let status = if saved.iter().all(started) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
        let each: Vec<_> = saved
            .into_iter()
            .map(|one| self.deliver(one, delivery))
            .collect();
        each.into_iter().collect::<Result<()>>().map(|()| status)
    }

    fn deliver(&self, saved: Saved, delivery: &OutputArgs) -> Result<()> {
        // With --json, standard output holds the payload and nothing else.
        let say: fn(&str) -> Result<()> = if delivery.json {
            ui::print_stderr
        } else {
            ui::print
        };
        let diagnosis = diagnose(Evidence {
            local: &saved.local,
            ..Evidence::from(saved.signed.report())
        });
        let shown = print(&saved.signed, delivery.json, &diagnosis)?.then_some(&diagnosis);
        self.publish(&saved, delivery, shown, say)
    }

    /// Says where the report is, and uploads it or says how to.
    fn publish(
        &self,
        Saved { signed, file, .. }: &Saved,
        delivery: &OutputArgs,
        shown: Option<&Diagnosis>,
        say: fn(&str) -> Result<()>,
    ) -> Result<()> {
        let send = |file| upload::run(signed, file, &delivery.to, Some(&self.key), shown, say);
        let file = match file {
            Ok(file) => file,
            Err(unsaved) => match delivery.upload.then(|| send(None)) {
                Some(Err(unsent)) => bail!("{unsaved:#}. Also, {unsent:#}"),
                _ => bail!("{unsaved:#}"),
            },
        };
        say(&format!("\nSaved as {}\n", file.display()))?;
        let server = Server::named(delivery.to.server.clone()).ok().flatten();
        if self.ephemeral_key {
            let id = signed.id();
            let token = DeleteToken::new(signed.id(), &self.key);
            let server = server.as_ref().map_or("SERVER".into(), Server::to_string);
            say(&format!(
                "Its key is not kept. Once it is uploaded, only this private link can delete it:\n  \
                 {server}/r/{id}/delete#token={token}\n"
            ))?;
        }
        if delivery.upload {
            return send(Some(file));
        }
        let command = upload::command(file, server.as_ref());
        let gain = match signed.report().run {
            Some(_) => "get a link to it",
            None => "compare it with others",
        };
        say(&format!(
            "Nothing was sent. To publish it and {gain}:\n  {command}\n"
        ))
    }
}

/// Prints the report, and returns whether the output included the verdict.
fn print(signed: &SignedReport, json: bool, diagnosis: &Diagnosis) -> Result<bool> {
    let report = signed.report();
    if !json {
        return ui::print(&ui::report::render(report, diagnosis)).map(|()| true);
    }
    ui::print_json(signed.payload())?;
    // The payload has no findings, so they go to standard error for `doctor`, and for a run that is
    // broken or does not count.
    let wanted = report.profile == Some(Profile::Doctor)
        || report.is_broken()
        || validity::why_not_counted(report).is_some();
    if wanted {
        console::set_colors_enabled(console::colors_enabled_stderr());
        ui::print_stderr(&ui::findings::of(diagnosis))?;
    }
    Ok(wanted)
}
