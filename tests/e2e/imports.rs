//! No module imports in a circle. A folder counts as one module to its neighbours, and its own
//! files may use what its `mod.rs` declares.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree};

type Segments = Vec<String>;

#[test]
fn no_crate_has_modules_that_import_in_a_circle() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR"));
    for root in [
        "workflows/src/lib.rs",
        "config/src/lib.rs",
        "actors/src/lib.rs",
        "src/main.rs",
    ] {
        let circles = Crate::read(&workspace.join(root)).circles();
        assert!(circles.is_empty(), "in {root}: {circles:#?}");
    }
}

#[test]
fn a_circle_is_found_through_a_folder_and_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("egg")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod egg; mod fox; mod hen; pub use hen::*;"),
        ("egg/mod.rs", "mod yolk;"),
        ("egg/yolk.rs", "use crate::{Hen};"),
        ("fox.rs", "use super::hen::Hen;"),
        ("hen.rs", "pub struct Hen(crate::egg::Shell);"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    let circles = Crate::read(&folder.path().join("lib.rs")).circles();
    assert_eq!(circles, ["egg -> hen", "hen -> egg"]);
}

/// Its modules, but for the tests, by their paths.
#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    declared: BTreeSet<String>,
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    mentioned: Vec<Segments>,
}

impl Crate {
    fn read(root: &Path) -> Self {
        let mut whole = Self::default();
        whole.add(root.parent().unwrap(), Vec::new(), root);
        whole
    }

    fn add(&mut self, sources: &Path, path: Segments, file: &Path) {
        let mut module = Module::default();
        for item in syn::parse_file(&fs::read_to_string(file).unwrap())
            .unwrap()
            .items
        {
            match item {
                Item::Mod(child) if child.attrs.iter().any(is_for_tests) => {}
                Item::Mod(child) if child.content.is_none() => {
                    let child = [path.as_slice(), &[child.ident.to_string()]].concat();
                    let stem = sources.join(child.join("/"));
                    let files = [stem.with_extension("rs"), stem.join("mod.rs")];
                    self.add(sources, child, files.iter().find(|it| it.exists()).unwrap());
                }
                item => module.visit_item(&item),
            }
        }
        self.0.insert(path, module);
    }

    /// Each import, between neighbours, from which there is a way back.
    fn circles(&self) -> Vec<String> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            for mention in &module.mentioned {
                let to = self.home_of(from.clone(), mention);
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    imports.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        let on_a_circle = imports
            .iter()
            .filter(|(from, to)| reaches(&imports, to, from));
        on_a_circle
            .map(|(from, to)| format!("{from} -> {to}"))
            .collect()
    }

    /// The module that declares what `mention` means at `here`, or `here` for another crate's item.
    fn home_of(&self, mut here: Segments, mention: &[String]) -> Segments {
        let Some((name, rest)) = mention.split_first() else {
            return here;
        };
        let module = &self.0[&here];
        let child = [here.as_slice(), std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => here.clear(),
            "super" => here.truncate(here.len() - 1),
            "self" => {}
            _ if self.0.contains_key(&child) => here = child,
            _ => match module.imported.get(name).filter(|path| path[0] != *name) {
                Some(path) => return self.home_of(here, &[path, rest].concat()),
                None => return self.behind_a_glob(&here, name).unwrap_or(here),
            },
        }
        self.home_of(here, rest)
    }

    fn behind_a_glob(&self, here: &Segments, name: &str) -> Option<Segments> {
        let globs = self.0[here].globs.iter();
        let mut sources = globs.map(|glob| [here.as_slice(), glob].concat());
        sources.find(|path| {
            self.0.get(path).is_some_and(|source| {
                source.declared.contains(name) || source.imported.contains_key(name)
            })
        })
    }
}

fn is_for_tests(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg")
        && attribute
            .parse_args::<syn::Ident>()
            .is_ok_and(|it| it == "test")
}

fn reaches(imports: &BTreeSet<(String, String)>, start: &str, goal: &str) -> bool {
    let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(module) = next.pop() {
        if seen.insert(module) {
            let own = imports.iter().filter(|(from, _)| from == module);
            next.extend(own.map(|(_, to)| to.as_str()));
        }
    }
    seen.contains(goal)
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree) {
        let (item, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree);
            }
            UseTree::Group(group) => {
                return (group.items.iter()).for_each(|tree| self.import(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        path.push(item.to_string());
        self.imported.insert(alias.to_string(), path.clone());
        self.mentioned.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Use(import) => return self.import(Vec::new(), &import.tree),
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.declared.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|it| it.ident.to_string());
        self.mentioned.push(segments.collect());
        visit::visit_path(self, path);
    }
}
