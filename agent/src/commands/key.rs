//! `firstcall key`: the key that signs reports.

use anyhow::{Context, Result};
use firstcall_report::SecretKey;

use crate::commands::args::KeyAction;
use crate::files::home::{self, HomeFolder, KEY_VARIABLE};
use crate::os::env_path;
use crate::{files, ui};

pub(super) fn run(action: Option<KeyAction>) -> Result<()> {
    let home = HomeFolder::find();
    let from_variable = env_path(KEY_VARIABLE).is_some();
    let key = match action {
        None => {
            let source = if from_variable {
                KEY_VARIABLE.to_owned()
            } else {
                home.key_file()?.display().to_string()
            };
            return ui::print(&format!(
                "Public key   {}\nPrivate key  in {source}\n",
                home.key()?.public()
            ));
        }
        Some(KeyAction::Export) => {
            ui::note("Keep this secret: whoever has it can sign as you and delete your reports.");
            return ui::print(&(home.key()?.to_jwk() + "\n"));
        }
        Some(KeyAction::Import { file }) => {
            SecretKey::from_jwk(&files::read(&file)?).with_context(|| file.display().to_string())?
        }
        Some(KeyAction::New) => home::new_key()?,
    };
    let mut out = format!("New reports are signed with {}.\n", key.public());
    if let Some(old) = home.replace_key(&key)? {
        out += &format!(
            "The earlier key is kept in {}, so `firstcall delete` still works for its reports.\n",
            old.display()
        );
    }
    if from_variable {
        out += &format!("{KEY_VARIABLE} is set, and is used in its place until you unset it.\n");
    }
    ui::print(&out)
}
