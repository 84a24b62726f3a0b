//! Format 1, in which each record had all of its parts and inputs, and `.forge/text/` a copy of each file read.

use super::Stored;
use crate::tree::Input;
use forge_lock::Digest;
use forge_lock::store::lines::{self, Fields};
use forge_lock::store::{Damage, Lock, Part, PartKind, RECORD_HEADER, Record};
use std::sync::Arc;

pub const TEXT_DIR: &str = ".forge/text";

/// Added to the name of a record that stays after the upgrade, as what a decision was about.
pub const KEPT_SUFFIX: &str = ".old";

/// Today's digests of the adapters of the last release with this format: the vendored crates, pytest's, Ruby's and the
/// four for JavaScript. It took its own adapters whatever had been locked, so a store may have these without naming them.
const ADAPTERS: [&str; 7] = [
    "CMurx1c_6-AI4z875pfaHc",
    "DhtbyFdj_6G_GSn0-I-iBJ",
    "D27OW4LCE4Gay1hO_Y-UoI",
    "AGJ37zAQ4X4dxSD0g5wYHB",
    "Bv1X18iJIMPNIitfPejfYK",
    "ClYsJClX7hqDfTXeMcTQRo",
    "DaggXI9UltH5XoHu9x8Gbs",
];

pub(super) fn is_its_adapter(stored: &Stored, part: &crate::seal::Part) -> bool {
    stored.inputs.is_some() && part.kind == PartKind::Adapter && ADAPTERS.contains(&&*part.digest.short().to_string())
}

pub fn text_path(digest: Digest) -> String {
    format!("{TEXT_DIR}/{digest}.txt")
}

pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Stored, Damage> {
    let (mut record, mut inputs) = (Record::default(), Vec::new());
    lines::parse(name, bytes, (RECORD_HEADER, 1), &mut |keyword, fields| match keyword {
        "read" | "stat" | "list" => Input::read(keyword, fields).map(|input| inputs.push(input)),
        _ => read_line(&mut record, keyword, fields),
    })?;
    Ok(Stored { inputs: Some(inputs.into()), ..Stored::new(name.to_owned(), Record { revision: 1, ..record }) })
}

fn read_line(record: &mut Record, keyword: &str, fields: &mut Fields<'_>) -> Option<()> {
    let (common, all) = (record.common.len(), record.parts.len());
    match keyword {
        "stack" => record.stack = fields.text()?,
        "project" => record.project = fields.path()?,
        "file" => record.file = fields.path()?,
        "scheme" | "follows" => {}
        "part" => {
            match fields.word() {
                "all" if common == all => record.common.push(all),
                number if number.parse() == Ok(all - common + 1) => {}
                _ => return None,
            }
            let (kind, digest, file) = (PartKind::parse(fields.word())?, fields.digest()?.short(), fields.path()?);
            let (file, name) = (if file == "=" { record.file.clone() } else { file }, fields.text()?);
            record.parts.push(Arc::new(Part { file, kind, name, digest, since: 0, hint: String::new() }));
        }
        "lock" => {
            let name = fields.text()?;
            let index =
                |number: &str| number.parse::<usize>().ok()?.checked_sub(1)?.checked_add(common).filter(|at| *at < all);
            let parts = fields.word().split_terminator(',').map(index).collect::<Option<_>>()?;
            record.locks.push(Lock {
                name,
                parts,
                cases: fields.number()?,
                condition: fields.text()?,
                selector: fields.text()?,
            });
        }
        _ => return None,
    }
    Some(())
}
