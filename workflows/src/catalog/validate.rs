//! All that is wrong with one file, in one run.

use std::collections::HashSet;
use std::path::Path;

use super::{Catalog, Reach, Source};
use crate::definition::Definition;
use crate::problem::Fault;
use crate::{Level, Problem, lint};

const UNFINISHED: &str = "step ids, bindings, routines and features are not checked yet; correct the errors and validate again";

impl Catalog {
    /// Every error and warning in `file`, which need not be in the catalog. A delegation may
    /// allow any of `tools`.
    pub fn validate(&self, file: &Path, tools: &[&str]) -> Vec<Problem> {
        Source::read(file, file.parent().unwrap_or(file))
            .and_then(|source| self.examine(&source, tools))
            .unwrap_or_else(|problem| vec![problem])
    }

    /// Goes on past the schema's errors, as long as the document can still be read.
    fn examine(&self, source: &Source, tools: &[&str]) -> Result<Vec<Problem>, Problem> {
        let document = source.document()?;
        let faults = Definition::schema_faults(&document);
        let definition = match Definition::read(document) {
            Ok(definition) => definition,
            Err(obstacles) => return Ok(unfinished(source, faults, obstacles)),
        };
        let exists = |id: &str| self.resolve(id, Reach::Everything).is_some();
        let mut later = match self.compile_definition(source, &definition, Reach::Everything) {
            Ok(compiled) => lint::warnings(&compiled, exists, tools),
            Err(errors) => errors,
        };
        let refused: HashSet<&str> = faults.iter().map(|fault| fault.pointer.as_str()).collect();
        later.retain(|fault| !refused.contains(fault.pointer.as_str()));
        Ok(source.locate([faults, later].concat()))
    }
}

fn unfinished(source: &Source, faults: Vec<Fault>, mut obstacles: Vec<Fault>) -> Vec<Problem> {
    // Where the schema objects too, its words are the better ones.
    obstacles.retain(|obstacle| {
        !faults
            .iter()
            .any(|fault| fault.pointer.starts_with(&obstacle.pointer))
    });
    let mut problems = source.locate([faults, obstacles].concat());
    problems.push(Problem {
        level: Level::Warning,
        ..Problem::whole_file(&source.path, UNFINISHED.to_owned())
    });
    problems
}
