//! What the project's own tests, benchmarks and examples use, under the paths that it has inside the crate.

pub mod audit {
    pub use crate::audit::{ChangedFile, audit};
}
pub mod config {
    pub use crate::config::Config;
}
pub mod error {
    pub use crate::error::{Error, Result};
}
pub mod files {
    pub use crate::files::Edit;
}
pub mod harden {
    pub mod builtin {
        pub use crate::harden::builtin::Builtin;
    }
    pub mod lane {
        pub use crate::harden::lane::{Attack, Breaker, Brief, Hypothesis, Lead, Toolchain};
    }
    pub mod lanes {
        pub use crate::harden::lanes::reply;
    }
}
pub mod hook {
    pub use crate::hook::Agent;
    pub mod payload {
        pub use crate::hook::payload::Payload;
    }
}
pub mod locks {
    pub use crate::locks::{LockRef, Store, Stored, Transaction, decision_path};
}
pub mod platform {
    pub use crate::platform::{find_program, quoted, set_executable, shell, symlink};
}
pub mod process {
    pub use crate::process::{Ending, Limits, run_with_input};
}
pub mod roles {
    pub use crate::roles::Language;
}
pub mod seal {
    pub use crate::seal::{FileSeal, Language, Part, PartKind, SealedTest, digest_file, revision};
    pub mod javascript {
        pub use crate::seal::javascript::{Runner, Setup};
    }
    pub mod rust {
        pub use crate::seal::rust::Rust;
    }
}
pub mod severity {
    pub use crate::severity::Severity;
}
pub mod stack {
    pub use crate::stack::{LockedTest, Outcome, Run, Session, TestWish, named};
    pub mod observation {
        pub use crate::stack::observation::Observations;
    }
}
pub mod tree {
    pub use crate::tree::{Tree, decode, project_files};
}
