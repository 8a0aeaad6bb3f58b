//! Runs jobs side by side, each after those that it waits for.

use std::collections::VecDeque;
use std::sync::mpsc;

use super::task::ObjectError;

/// The limit on threads. A job mostly waits for the cluster, so this is not about cores.
const MAX_CONCURRENT_JOBS: usize = 32;

/// How a job ended.
#[derive(Clone, Debug)]
pub enum State {
    Done,
    Failed(Vec<ObjectError>),
    /// Not started, because the named unit failed.
    HeldBack(String),
}

pub struct Node<'a> {
    pub name: &'a str,
    /// Positions in the list of nodes.
    pub after: Vec<usize>,
}

/// Calls `work` for each node that nothing holds back, and `ended` for every node.
pub fn run(
    nodes: &[Node],
    work: impl Fn(usize) -> State + Sync,
    ended: impl Fn(usize, &State),
) -> Vec<State> {
    let mut followers = vec![Vec::new(); nodes.len()];
    for (at, node) in nodes.iter().enumerate() {
        for &earlier in &node.after {
            followers[earlier].push(at);
        }
    }
    let mut unmet: Vec<usize> = nodes.iter().map(|node| node.after.len()).collect();
    let mut due: VecDeque<usize> = (0..nodes.len()).filter(|&at| unmet[at] == 0).collect();
    let mut states: Vec<Option<State>> = vec![None; nodes.len()];
    let (sender, receiver) = mpsc::channel();
    let mut running = 0;
    std::thread::scope(|scope| {
        loop {
            // Records of interrupted runs can disagree about the order, and so form a cycle.
            if running == 0 && due.is_empty() {
                let Some(stuck) = unmet.iter().position(|&count| count > 0) else { break };
                unmet[stuck] = 0;
                due.push_back(stuck);
            }
            while running < MAX_CONCURRENT_JOBS
                && let Some(at) = due.pop_front()
            {
                let culprit = nodes[at].after.iter().find_map(|&earlier| match &states[earlier] {
                    Some(State::Failed(_)) => Some(nodes[earlier].name.to_owned()),
                    Some(State::HeldBack(culprit)) => Some(culprit.clone()),
                    _ => None,
                });
                let (sender, work) = (sender.clone(), &work);
                scope.spawn(move || {
                    sender.send((at, culprit.map_or_else(|| work(at), State::HeldBack)))
                });
                running += 1;
            }
            let Ok((at, state)) = receiver.recv() else { break };
            running -= 1;
            ended(at, &state);
            states[at] = Some(state);
            for &follower in &followers[at] {
                if unmet[follower] == 1 {
                    due.push_back(follower);
                }
                unmet[follower] = unmet[follower].saturating_sub(1);
            }
        }
    });
    states.into_iter().flatten().collect()
}

impl From<Result<(), Vec<ObjectError>>> for State {
    fn from(result: Result<(), Vec<ObjectError>>) -> Self {
        result.map_or_else(Self::Failed, |()| Self::Done)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn nodes<'a>(list: &[(&'a str, &[usize])]) -> Vec<Node<'a>> {
        list.iter().map(|&(name, after)| Node { name, after: after.to_vec() }).collect()
    }

    #[test]
    fn a_failure_holds_back_its_dependents_only() {
        let nodes = nodes(&[("db", &[]), ("api", &[0]), ("web", &[1, 3]), ("cache", &[])]);
        let both_started = Barrier::new(2);
        let states = run(
            &nodes,
            |at| {
                both_started.wait();
                if at == 0 { State::Failed(Vec::new()) } else { State::Done }
            },
            |_, _| (),
        );
        assert_eq!(format!("{states:?}"), r#"[Failed([]), HeldBack("db"), HeldBack("db"), Done]"#);
    }

    #[test]
    fn a_cycle_still_ends() {
        let states = run(&nodes(&[("a", &[1]), ("b", &[0])]), |_| State::Done, |_, _| ());
        assert_eq!(format!("{states:?}"), "[Done, Done]");
    }
}
