//! Every workflow that can be run: the bundle, and the user's folders over it.

mod lookup;
mod source;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use lookup::LookupError;
use source::{Source, read_text};

use crate::compile::{Bindings, Compiled, Surroundings, compile};
use crate::definition::Definition;
use crate::problem::Fault;
use crate::{Level, Problem, Workflow};

/// A snapshot of the files at load. Each is compiled when it is first asked for.
#[derive(Debug)]
pub struct Catalog {
    /// Lowest priority first.
    entries: Vec<Entry>,
    bindings: Bindings,
    unreadable: Vec<Problem>,
}

#[derive(Debug)]
struct Entry {
    source: Source,
    /// One for each `Reach`, because a user's routine can change what a bundled workflow injects.
    compiled: [OnceLock<Outcome>; 2],
}

type Outcome = Result<Arc<Workflow>, Vec<Problem>>;

/// Which files a lookup may use.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Everything,
    Bundle,
}

impl Catalog {
    /// Loads the bundle, then `folders`; a later one wins an id. A missing folder or file is fine.
    pub fn load(folders: &[PathBuf], bindings_file: Option<&Path>) -> Catalog {
        let mut sources = Source::bundle();
        let mut unreadable = Vec::new();
        for found in folders.iter().flat_map(|folder| Source::scan(folder)) {
            match found {
                Ok(source) => sources.push(source),
                Err(problem) => unreadable.push(problem),
            }
        }
        let bindings = read_bindings(bindings_file).unwrap_or_else(|problem| {
            let message = format!("{}; the bindings are ignored", problem.message);
            unreadable.push(Problem {
                level: Level::Warning,
                message,
                ..problem
            });
            Bindings::default()
        });
        let entries = sources
            .into_iter()
            .map(|source| Entry {
                source,
                compiled: Default::default(),
            })
            .collect();
        Catalog {
            entries,
            bindings,
            unreadable,
        }
    }

    /// The workflow with this id or alias.
    pub fn get(&self, id: &str) -> Result<Arc<Workflow>, LookupError> {
        self.find(id, Reach::Everything, |entry| {
            self.workflow(entry, Reach::Everything)
        })
    }

    /// Like [`Catalog::get`], but no user's file takes part. Bindings still apply.
    pub fn bundled(&self, id: &str) -> Result<Arc<Workflow>, LookupError> {
        self.find(id, Reach::Bundle, |entry| {
            self.workflow(entry, Reach::Bundle)
        })
    }

    /// Each usable workflow once, by id. Those under an `internal/` folder are left out.
    pub fn list(&self) -> Vec<Arc<Workflow>> {
        let mut listed = Vec::new();
        let mut taken = BTreeSet::new();
        for entry in self.entries.iter().rev() {
            // `problems` reports the files that fail here.
            if let Ok(workflow) = self.workflow(entry, Reach::Everything)
                && taken.insert(entry.source.names.id.as_str())
                && !entry.source.is_under("internal")
            {
                listed.push(workflow);
            }
        }
        listed.sort_by(|left, right| left.id().cmp(right.id()));
        listed
    }

    /// What is wrong with the user's files that cannot be used.
    pub fn problems(&self) -> Vec<Problem> {
        // A user's routine can break a bundled workflow; with no user's file there is nothing to try.
        let has_own_files = self.entries.iter().any(|entry| !entry.source.is_bundled);
        let suspects = self.entries.iter().filter(|_| has_own_files);
        let broken = suspects
            .filter_map(|entry| self.workflow(entry, Reach::Everything).err())
            .flatten();
        self.unreadable.iter().cloned().chain(broken).collect()
    }

    /// What `open` makes of the best file for `name`. A broken file gives way to the next best.
    fn find<T>(
        &self,
        name: &str,
        reach: Reach,
        open: impl Fn(&Entry) -> Result<T, Vec<Problem>>,
    ) -> Result<T, LookupError> {
        let Some(id) = self.resolve(name, reach) else {
            let names = || self.within(reach).map(|entry| &entry.source.names);
            let aliases = names().flat_map(|names| &names.aliases);
            // Ids come last, so that one beats an alias that is as near.
            let known = aliases.chain(names().map(|names| &names.id));
            return Err(LookupError::unknown(name, known.map(String::as_str)));
        };
        let mut problems = Vec::new();
        for entry in self
            .within(reach)
            .filter(|entry| entry.source.names.id == id)
        {
            match open(entry) {
                Ok(found) if problems.is_empty() => return Ok(found),
                Ok(found) => {
                    tracing::warn!(id, using = %entry.source.path.display(), "a preferred file for this workflow is broken");
                    return Ok(found);
                }
                Err(more) => problems.extend(more),
            }
        }
        Err(LookupError::Broken {
            id: id.to_owned(),
            problems,
        })
    }

    /// The id that `name` stands for. An id beats an alias, and an alias is its first claimant's.
    fn resolve(&self, name: &str, reach: Reach) -> Option<&str> {
        let names = || self.within(reach).map(|entry| &entry.source.names);
        let owner = names()
            .find(|names| names.id == name)
            .or_else(|| names().rfind(|names| names.aliases.iter().any(|alias| alias == name)))?;
        Some(&owner.id)
    }

    /// Highest priority first.
    fn within(&self, reach: Reach) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries
            .iter()
            .rev()
            .filter(move |entry| reach == Reach::Everything || entry.source.is_bundled)
    }

    fn workflow(&self, entry: &Entry, reach: Reach) -> Outcome {
        let source = &entry.source;
        let build = || -> Outcome {
            let origin = (!source.is_bundled).then(|| source.path.clone());
            Ok(Arc::new(Workflow::new(
                self.compile(source, reach)?.plan,
                origin,
            )))
        };
        entry.compiled[reach as usize].get_or_init(build).clone()
    }

    fn compile(&self, source: &Source, reach: Reach) -> Result<Compiled, Vec<Problem>> {
        let definition = source.definition()?;
        self.compile_definition(source, &definition, reach)
            .map_err(|faults| source.locate(faults))
    }

    fn compile_definition(
        &self,
        source: &Source,
        definition: &Definition,
        reach: Reach,
    ) -> Result<Compiled, Vec<Fault>> {
        let routines = |template_id: &str| {
            self.routine(template_id, reach)
                .map_err(|error| error.to_string())
        };
        let surroundings = Surroundings {
            routines: &routines,
            bindings: &self.bindings,
            in_routines_folder: source.is_under("routines"),
        };
        let mut faults = self.alias_clashes(source);
        match compile(definition, &surroundings) {
            Ok(compiled) if faults.is_empty() => return Ok(compiled),
            Ok(compiled) => faults.extend(compiled.warnings),
            Err(errors) => faults.extend(errors),
        }
        Err(faults)
    }

    fn routine(&self, template_id: &str, reach: Reach) -> Result<Arc<Definition>, LookupError> {
        let id = match template_id.strip_prefix("wr.templates.routine.") {
            None => template_id.to_owned(),
            Some(name) => [
                format!("routine-{name}"),
                format!("wr.routine-{name}"),
                name.to_owned(),
            ]
            .into_iter()
            .find(|id| self.resolve(id, reach).is_some())
            .unwrap_or_else(|| format!("wr.routine-{name}")),
        };
        self.find(&id, reach, |entry| entry.source.definition())
    }

    /// A user's file may take a bundled alias as its id: it is then that user's copy of an earlier version.
    fn alias_clashes(&self, source: &Source) -> Vec<Fault> {
        let reach = if source.is_bundled {
            Reach::Bundle
        } else {
            Reach::Everything
        };
        let mut clashes = Vec::new();
        for (index, alias) in source.names.aliases.iter().enumerate() {
            if let Some(owner) = self
                .resolve(alias, reach)
                .filter(|&owner| owner != source.names.id)
            {
                let message =
                    format!("the alias `{alias}` already names the workflow `{owner}`; remove it");
                clashes.push(Fault::error(format!("/aliases/{index}"), message));
            }
        }
        clashes
    }
}

fn read_bindings(file: Option<&Path>) -> Result<Bindings, Problem> {
    match file.filter(|file| !matches!(file.try_exists(), Ok(false))) {
        Some(file) => {
            serde_json::from_str(&read_text(file)?).map_err(|error| Problem::syntax(file, &error))
        }
        None => Ok(Bindings::default()),
    }
}
