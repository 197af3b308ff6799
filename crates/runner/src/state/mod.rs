//! Starting states: each is built once, and copied for every trial.

pub(crate) mod cell;
mod confidential;
mod folder;
mod prepared;
mod rows;
mod starting;

pub(crate) use self::folder::{Folder, temporary, write_files};
pub(crate) use self::prepared::{PreparedScenario, States};
pub(crate) use self::rows::tenancies;
pub(crate) use self::starting::{PlantError, StartingState};
