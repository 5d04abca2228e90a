//! The commands that a project most likely builds and tests with, from the files at its top.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use worktrain_config::read_text;

#[derive(Debug, Default, Serialize)]
pub struct Commands {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
}

impl Commands {
    pub fn guess(checkout: &Path) -> Self {
        let (project, mut commands) = (Project(checkout), Self::default());
        if project.has("Cargo.toml") {
            commands.checks.push("cargo test".to_owned());
        }
        if project.has("go.mod") {
            let checks = ["go vet ./...", "go test ./..."];
            commands.checks.extend(checks.map(str::to_owned));
        }
        if project.has("package.json") {
            commands.add_node(&project);
        }
        let python = ["pyproject.toml", "setup.py", "requirements.txt"];
        if python.into_iter().any(|name| project.has(name)) {
            commands.add_python(&project);
        }
        let is_test = |line: &str| line.starts_with("test:");
        if commands.checks.is_empty() && project.text("Makefile").lines().any(is_test) {
            commands.checks.push("make test".to_owned());
        }
        commands
    }

    fn add_node(&mut self, project: &Project<'_>) {
        let managers = [
            ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
            (".yarnrc.yml", "yarn", "install --immutable"),
            ("yarn.lock", "yarn", "install --frozen-lockfile"),
            ("bun.lock", "bun", "install --frozen-lockfile"),
            ("bun.lockb", "bun", "install --frozen-lockfile"),
            ("package-lock.json", "npm", "ci"),
        ];
        let found = managers.into_iter().find(|(sign, ..)| project.has(sign));
        let (_, manager, install) = found.unwrap_or(("", "npm", "install"));
        self.setup.push(format!("{manager} {install}"));

        let package: Value =
            serde_json::from_str(&project.text("package.json")).unwrap_or_else(|error| {
                tracing::warn!("package.json is not valid, so its scripts are left out: {error}");
                Value::Null
            });
        for name in ["lint", "typecheck", "test"] {
            // What `npm init` writes always fails.
            let script = package["scripts"][name].as_str();
            if script.is_some_and(|script| !script.contains("no test specified")) {
                self.checks.push(match (manager, name) {
                    ("npm", "test") => "npm test".to_owned(),
                    _ => format!("{manager} run {name}"),
                });
            }
        }
    }

    fn add_python(&mut self, project: &Project<'_>) {
        if project.has("uv.lock") {
            self.setup.push("uv sync --locked".to_owned());
            self.checks.push("uv run pytest".to_owned());
        } else if project.has("poetry.lock") {
            self.setup.push("poetry install".to_owned());
            self.checks.push("poetry run pytest".to_owned());
        } else {
            let mut install = ".venv/bin/pip install pytest".to_owned();
            for file in ["requirements.txt", "requirements-dev.txt"] {
                if project.has(file) {
                    install.push_str(&format!(" -r {file}"));
                }
            }
            if project.has("setup.py") || project.text("pyproject.toml").contains("[project]") {
                install.push_str(" -e .");
            }
            self.setup.push("python3 -m venv .venv".to_owned());
            self.setup.push(install);
            self.checks.push(".venv/bin/python -m pytest".to_owned());
        }
    }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    /// Empty for a file that cannot be read.
    fn text(&self, name: &str) -> String {
        read_text(&self.0.join(name)).unwrap_or_else(|error: io::Error| {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!("cannot read {name}: {error}");
            }
            String::new()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(files: &[(&str, &str)]) -> Commands {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Commands::guess(folder.path())
    }

    #[test]
    fn the_lock_file_chooses_the_package_manager() {
        let package = "\u{feff}{\"scripts\": {\"test\": \"vitest run\"}}\r\n";
        let commands = guess(&[("package.json", package), ("pnpm-lock.yaml", "")]);
        assert_eq!(commands.setup, ["pnpm install --frozen-lockfile"]);
        assert_eq!(commands.checks, ["pnpm run test"]);
    }

    #[test]
    fn the_placeholder_of_npm_is_no_check() {
        let package = r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#;
        assert!(guess(&[("package.json", package)]).checks.is_empty());
    }

    #[test]
    fn go_is_vetted_and_tested_with_no_setup() {
        let commands = guess(&[("go.mod", "module app\n")]);
        assert!(commands.setup.is_empty());
        assert_eq!(commands.checks, ["go vet ./...", "go test ./..."]);
    }

    #[test]
    fn the_lock_file_of_poetry_outranks_a_list_of_requirements() {
        let commands = guess(&[
            ("pyproject.toml", ""),
            ("poetry.lock", ""),
            ("requirements.txt", ""),
        ]);
        assert_eq!(commands.setup, ["poetry install"]);
        assert_eq!(commands.checks, ["poetry run pytest"]);
    }

    #[test]
    fn pip_installs_the_requirements_and_the_project_only_if_it_is_a_package() {
        let assert_installs = |files: &[(&str, &str)], packages: &str| {
            let commands = guess(files);
            let install = format!(".venv/bin/pip install {packages}");
            assert_eq!(commands.setup, ["python3 -m venv .venv", install.as_str()]);
            assert_eq!(commands.checks, [".venv/bin/python -m pytest"]);
        };
        assert_installs(
            &[("requirements.txt", ""), ("requirements-dev.txt", "")],
            "pytest -r requirements.txt -r requirements-dev.txt",
        );
        assert_installs(&[("setup.py", "")], "pytest -e .");
        assert_installs(&[("pyproject.toml", "[project]\n")], "pytest -e .");
        assert_installs(&[("pyproject.toml", "[tool.ruff]\n")], "pytest");
    }

    #[test]
    fn a_project_in_two_languages_gets_the_checks_of_both() {
        let commands = guess(&[("Cargo.toml", ""), ("pyproject.toml", ""), ("uv.lock", "")]);
        assert_eq!(commands.checks, ["cargo test", "uv run pytest"]);
    }
}
