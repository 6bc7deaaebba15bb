//! Reads a process's descendants from `/proc`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

/// The unit of the times in `/proc/PID/stat`, on x86_64.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// Fields of `/proc/PID/stat`, numbered as in proc(5).
const PPID: usize = 4;
const CUTIME: usize = 16;
const CSTIME: usize = 17;

/// The children of `parent`, those that have ended and are not yet reaped included.
pub(super) fn children(parent: Pid) -> Vec<Pid> {
    // A kernel without CONFIG_PROC_CHILDREN leaves only the slow way.
    if !Path::new("/proc/thread-self/children").exists() {
        return children_by_search(parent);
    }
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    // Each number is followed by a space.
    lists.collect::<String>().split(' ').filter_map(pid).collect()
}

fn children_by_search(parent: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| pid(entry.file_name().to_str()?));
    all.filter(|&process| stat(process, [PPID]) == Some([parent.as_raw() as u32])).collect()
}

fn pid(text: &str) -> Option<Pid> {
    text.parse().ok().map(Pid::from_raw)
}

fn stat<const N: usize>(process: Pid, fields: [usize; N]) -> Option<[u32; N]> {
    let bytes = fs::read(format!("/proc/{process}/stat")).ok()?;
    // The second field is the program's name in brackets, and may hold any byte.
    let rest = str::from_utf8(bytes.rsplit(|&byte| byte == b')').next()?).ok()?;
    let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse().ok();
    fields.into_iter().map(field).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn tree(root: Pid) -> Vec<Pid> {
    [root].into_iter().chain(children(root).into_iter().flat_map(tree)).collect()
}

/// The CPU time of `root` and all its descendants, living or reaped.
pub(super) fn cpu_time(root: Pid) -> Duration {
    const ATTEMPTS: usize = 8;
    let time_of = |&process: &Pid| {
        let own = clock_getcpuclockid(process).and_then(|clock| clock.now()).ok()?;
        let [user, system] = stat(process, [CUTIME, CSTIME])?;
        Some(Duration::from(own) + CLOCK_TICK * (user + system))
    };
    let (mut processes, mut total) = (tree(root), Duration::ZERO);
    // Reaping moves a process's time to its parent. A sum taken meanwhile has it twice, or not at all.
    for _ in 0..ATTEMPTS {
        total = processes.iter().filter_map(time_of).sum();
        let before = std::mem::replace(&mut processes, tree(root));
        if before == processes {
            break;
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_a_child() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        let found = [children(Pid::this()), children_by_search(Pid::this())];
        child.wait().unwrap();
        assert!(found.iter().all(|all| all.contains(&Pid::from_raw(child.id() as i32))));
    }
}
