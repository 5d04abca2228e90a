//! Simulated users' actions. Their permissions are not checked here: the daemon must do that.

use super::GitHub;

#[derive(Clone)]
pub struct Person {
    github: GitHub,
    login: String,
}

/// A line comment's path, line number and body.
type LineNote<'a> = (&'a str, u64, &'a str);

impl Person {
    pub(super) fn new(github: GitHub, login: &str) -> Self {
        Self {
            github,
            login: login.to_owned(),
        }
    }

    /// An empty body is served as null.
    pub fn open_issue(&self, title: &str, body: &str, labels: &[&str]) -> u64 {
        let mut state = self.github.state();
        let number = state.open_issue(&self.login, title, (!body.is_empty()).then_some(body));
        for label in labels {
            state.label(number, &self.login, label);
        }
        number
    }

    pub fn label(&self, number: u64, label: &str) {
        self.github.state().label(number, &self.login, label);
    }

    pub fn unlabel(&self, number: u64, label: &str) {
        self.github.state().unlabel(number, &self.login, label);
    }

    pub fn assign(&self, number: u64, assignee: &str) {
        self.github.state().assign(number, &self.login, assignee);
    }

    /// Returns the comment's id.
    pub fn comment(&self, number: u64, body: &str) -> u64 {
        self.github.state().comment(number, &self.login, body).id
    }

    pub fn delete_comment(&self, number: u64, id: u64) {
        let mut state = self.github.state();
        state.touch(number).comments.retain(|it| it.id != id);
    }

    pub fn edit_body(&self, number: u64, body: &str) {
        let mut state = self.github.state();
        state.with_events(number, |state| state.edit_body(number, &self.login, body));
    }

    pub fn edit_title(&self, number: u64, title: &str) {
        let mut state = self.github.state();
        state.with_events(number, |state| state.retitle(number, &self.login, title));
    }

    /// Closes an issue or a pull request.
    pub fn close(&self, number: u64) {
        self.github
            .state()
            .close(number, &self.login, "not_planned");
    }

    pub fn reopen(&self, number: u64) {
        self.github.state().reopen(number, &self.login);
    }

    pub fn mark_blocked(&self, number: u64, blocker: u64) {
        self.github.state().touch(number).blocked_by.push(blocker);
    }

    /// Deletes this user, whose issues then have a null `user`.
    pub fn delete_account(&self) {
        for issue in self.github.state().issues.values_mut() {
            issue.author.take_if(|author| *author == self.login);
        }
    }

    /// Commits one file to a branch, which may be new, and returns the commit.
    pub fn push(&self, branch: &str, path: &str, text: &str) -> String {
        self.github.state().origin.push_file(branch, path, text)
    }

    /// Opens a pull request into the default branch, from a branch that has been
    /// [pushed](Self::push).
    pub fn open_pull(&self, branch: &str, title: &str, body: &str) -> u64 {
        let mut state = self.github.state();
        let number = state.open_issue(&self.login, title, Some(body));
        let base = state.default_branch.clone();
        state.open_pull(number, branch, &base);
        number
    }

    /// The change is reachable only through `refs/pull/N/head`, as a fork's is.
    pub fn open_pull_from_fork(&self, title: &str, path: &str, text: &str) -> u64 {
        let mut state = self.github.state();
        let number = state.open_issue(&self.login, title, None);
        let (branch, base) = (format!("patch-{number}"), state.default_branch.clone());
        state.origin.push_file(&branch, path, text);
        state.open_pull(number, &branch, &base).from_fork = true;
        state.origin.run(&["branch", "-D", &branch]);
        number
    }

    pub fn approve(&self, pull: u64) {
        self.review(pull, "APPROVED", "", &[]);
    }

    /// Approves from a page that was loaded when `commit` was the head.
    pub fn approve_commit(&self, pull: u64, commit: &str) {
        let mut state = self.github.state();
        state.review(pull, &self.login, "APPROVED", "");
        let review = state.pull_mut(pull).reviews.last_mut().unwrap();
        commit.clone_into(&mut review.commit);
    }

    pub fn dismiss_reviews(&self, pull: u64) {
        for review in &mut self.github.state().pull_mut(pull).reviews {
            review.state = "DISMISSED";
        }
    }

    /// Submits a review that neither approves nor requests changes.
    pub fn comment_in_review(&self, pull: u64, body: &str) {
        self.review(pull, "COMMENTED", body, &[]);
    }

    pub fn request_changes(&self, pull: u64, body: &str, line_comments: &[LineNote<'_>]) {
        self.review(pull, "CHANGES_REQUESTED", body, line_comments);
    }

    pub fn comment_on_lines(&self, pull: u64, line_comments: &[LineNote<'_>]) {
        self.review(pull, "COMMENTED", "", line_comments);
    }

    /// `to` is the id of the thread's first comment.
    #[track_caller]
    pub fn reply_on_line(&self, pull: u64, to: u64, body: &str) {
        let mut state = self.github.state();
        let reply = state.reply_on_line(pull, &self.login, to, body);
        assert!(reply.is_some(), "{to} starts no thread on #{pull}");
    }

    /// Squash-merges the pull request, ignoring branch protection.
    #[track_caller]
    pub fn merge(&self, pull: u64) {
        let mut state = self.github.state();
        let title = state.issues[&pull].title.clone();
        let merged = state.merge(pull, &self.login, "squash", &title);
        assert!(merged.is_some(), "#{pull} conflicts");
    }

    fn review(&self, pull: u64, verdict: &'static str, body: &str, line_comments: &[LineNote<'_>]) {
        let mut state = self.github.state();
        let review = state.review(pull, &self.login, verdict, body);
        for &line_comment in line_comments {
            state
                .comment_on_line(pull, &self.login, line_comment)
                .review = Some(review.comment.id);
        }
    }
}
