//! A client's `.env` file, whose secrets the redactor must know.

use std::{io, path::Path};

use health_core::support::dotenv;
pub(super) use health_core::support::dotenv::Dialect;

use super::{entry::Variables, site::Site};
use crate::secrets;

pub(super) fn read(site: &Site, path: &Path, dialect: Dialect) -> io::Result<Variables> {
    let variables = dotenv::read(path, dialect, &site.env)?;
    variables.iter().for_each(|(name, value)| secrets::learn(name, value, site.redactor));
    Ok(variables)
}
