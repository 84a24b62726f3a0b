//! The data files that test code reads.

use super::Layout;
use super::layout::DATA_FOLDERS;
use super::places::{self, UNKNOWN};
use super::world::{Id, World};
use crate::error::Result;
use crate::paths;
use crate::seal::Part;
use crate::tree::{Tree, compile_glob};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

/// Files that one path may stand for.
#[derive(Default)]
struct Source {
    files: Vec<String>,
    /// The files by each spelling that code may pick one with.
    by_name: HashMap<String, Vec<usize>>,
    /// Code picks among them by name, so a test that names some reads only those.
    is_picked_from: bool,
    /// It is a folder of convention, which the code may not use at all.
    is_a_guess: bool,
}

pub struct Data<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    sources: HashMap<String, Rc<Source>>,
    by_unit: HashMap<Id, Vec<Rc<Source>>>,
    parts: HashMap<String, Option<Arc<Part>>>,
}

impl<'a> Data<'a> {
    pub fn new(tree: &'a Tree, layout: &'a Layout) -> Self {
        Self { tree, layout, sources: HashMap::new(), by_unit: HashMap::new(), parts: HashMap::new() }
    }

    pub fn read_by(&mut self, world: &World<'_>, units: &[Id]) -> Result<Vec<Arc<Part>>> {
        let mut sources = Vec::new();
        for id in units {
            if !self.by_unit.contains_key(id) {
                let found = self.sources_of(&world.unit(*id).mentions.places, &world.files[id.0].file)?;
                self.by_unit.insert(*id, found);
            }
            sources.extend(self.by_unit[id].iter().cloned());
        }
        let mentions = || units.iter().map(|id| &world.unit(*id).mentions);
        let mut files = BTreeSet::new();
        for source in &sources {
            let literals = mentions().flat_map(|mentions| &mentions.literals);
            let named = literals
                .filter(|name| !source.is_a_guess || name.contains(['.', '/']))
                .filter_map(|name| source.by_name.get(name));
            let mut picked: Vec<&String> = named.flatten().map(|index| &source.files[*index]).collect();
            let templates = mentions()
                .flat_map(|mentions| &mentions.places)
                .filter(|place| !place.starts_with('/') && place.contains(UNKNOWN));
            for template in templates.map(|place| paths::file_name(place)).filter(|name| name.contains('.')) {
                picked.extend(source.files.iter().filter(|file| fits(template, paths::file_name(file))));
            }
            let reads_all = !source.is_a_guess && (!source.is_picked_from || picked.is_empty());
            files.extend(if reads_all { source.files.iter().collect() } else { picked });
        }
        let mut parts = Vec::new();
        for file in files {
            if !self.parts.contains_key(file) {
                self.parts.insert(file.clone(), Part::data(self.tree, file)?.map(|part| Arc::new(part.free_to_add())));
            }
            parts.extend(self.parts[file].clone());
        }
        Ok(parts)
    }

    fn sources_of(&mut self, places: &[String], file: &str) -> Result<Vec<Rc<Source>>> {
        let Layout { project, root, .. } = self.layout;
        let mut sources = Vec::new();
        for place in places.iter().filter(|place| is_plain(place)) {
            let is_rooted = place.starts_with("\0/") || DATA_FOLDERS.contains(&place.split('/').next().unwrap_or(""));
            // An absolute path looks like one with an unknown start, so a file's name must show that it is data.
            let bases: &[&str] = if is_rooted && place.contains('.') || place.contains("fixtures") {
                &[project, root, paths::parent(file)]
            } else {
                &[project]
            };
            for path in places::candidates(place, bases) {
                if paths::below(&path, file).is_none()
                    && self.layout.is_test_side(self.tree, places::split_glob(&path).0)?
                {
                    sources.push(self.source(&path, false)?);
                }
            }
            if !place.starts_with('/') {
                for folder in ["fixtures", "data", "support/fixtures"] {
                    sources.push(self.source(&paths::join(root, folder), true)?);
                }
            }
        }
        sources.retain(|source| !source.files.is_empty());
        sources.sort_by_key(Rc::as_ptr);
        sources.dedup_by_key(|source| Rc::as_ptr(source));
        Ok(sources)
    }

    fn source(&mut self, path: &str, is_a_guess: bool) -> Result<Rc<Source>> {
        let key = format!("{is_a_guess} {path}");
        if let Some(source) = self.sources.get(&key) {
            return Ok(Rc::clone(source));
        }
        let (folder, glob) = places::split_glob(path);
        let mut source = Source { is_a_guess, is_picked_from: !path.contains('*'), ..Source::default() };
        source.files = match glob.as_str() {
            "" if !self.tree.is_dir(folder) => self.tree.is_file(path).then(|| path.to_owned()).into_iter().collect(),
            "" => self.tree.list(folder, "**")?.to_vec(),
            _ if compile_glob(&glob).is_err() => Vec::new(),
            // A computed name may lead into a subfolder.
            _ if glob.starts_with('*') && source.is_picked_from && folder != self.layout.root => {
                self.tree.list(folder, &format!("**/{glob}"))?.to_vec()
            }
            _ => self.tree.list(folder, &glob)?.to_vec(),
        };
        source.files.retain(|file| {
            let has_step = |steps: &[&str]| {
                paths::below(&self.layout.project, file).unwrap_or(file).split('/').any(|step| steps.contains(&step))
            };
            !has_step(&["tmp", "log"]) && (paths::extension(file) != "rb" || has_step(DATA_FOLDERS))
        });
        for (index, file) in source.files.iter().enumerate() {
            let inside = paths::below(folder, file).unwrap_or(file);
            let names = paths::ancestors(inside).chain([paths::file_name(file)]).filter(|name| !name.is_empty());
            for name in names.flat_map(|name| [name, name.rsplit_once('.').map_or(name, |(stem, _)| stem)]) {
                source.by_name.entry(name.to_owned()).or_default().push(index);
            }
        }
        Ok(Rc::clone(self.sources.entry(key).or_insert(Rc::new(source))))
    }
}

/// Whether a place has only characters that are usual in paths.
fn is_plain(place: &str) -> bool {
    !place.contains(|letter: char| letter != UNKNOWN && (letter.is_control() || ":<?\\[".contains(letter)))
}

/// Whether `name` starts and ends as `template` does.
fn fits(template: &str, name: &str) -> bool {
    name.starts_with(template.split(UNKNOWN).next().unwrap_or(""))
        && name.ends_with(template.rsplit(UNKNOWN).next().unwrap_or(""))
}
