//! The conventions that tell test code from the implementation.

use crate::error::Result;
use crate::paths;
use crate::seal::{Boundary, Side};
use crate::tree::Tree;

pub const EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

/// Names of folders, in lower case and without `-` and `_`.
const TEST_FOLDERS: &str = "test tests spec specs e2e mocks fixture fixtures snapshots testdata testutil testutils \
    testhelper testhelpers testsupport testfixtures golden goldens";

/// The same for the pieces of a file's name between its dots.
const TEST_WORDS: &str = "test tests spec mock mocks stub fake fixture fixtures testutil testutils testhelper \
    testhelpers testsupport testdata testsetup setuptests spechelper";

pub fn is_code(file: &str) -> bool {
    EXTENSIONS.contains(&paths::extension(file))
}

/// Whether a name is in a list that white space separates.
pub fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

/// Whether `file` belongs to the tests of `project`, by config or else by its path.
pub fn is_test_side(tree: &Tree, project: &str, file: &str) -> Result<bool> {
    Ok(Boundary::of(tree)?.side(file).map_or_else(|| looks_test_side(project, file), |side| side == Side::Test))
}

pub fn looks_test_side(project: &str, file: &str) -> bool {
    let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
    let path = paths::relative(project, file);
    let pieces: Vec<&str> = paths::file_name(&path).split('.').collect();
    // A bare `mock.js` or `spec.js` may well be a library's own module, unlike `db.mock.js`.
    let marks = |(index, piece): (usize, &&str)| {
        let word = plain(piece);
        listed(TEST_WORDS, &word) && (index > 0 || word.contains("test") || word == "spechelper")
    };
    paths::parent(&path).split('/').any(|folder| listed(TEST_FOLDERS, &plain(folder)))
        || pieces.iter().enumerate().any(marks)
}
