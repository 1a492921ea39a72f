//! What `/proc` says of a thread: see proc(5). Any of it can vanish between two reads.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;

use firstcall_report::Nanos;
use procfs::FromRead;
use procfs::process::{Schedstat, Stat, StatFlags};
use zerocopy::IntoBytes;

/// Of a longer list that a thread polls, only these are looked at.
const MOST_POLLED: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Thread {
    pub(super) pid: i32,
    pub(super) id: i32,
}

pub(super) fn is_exiting(stat: &Stat) -> bool {
    stat.flags & StatFlags::PF_EXITING.bits() != 0
}

/// The system call that a thread is blocked in, with its first two arguments.
pub(super) struct SystemCall {
    /// It is -1 outside any.
    pub(super) number: libc::c_long,
    pub(super) arguments: [u64; 2],
}

impl SystemCall {
    /// The descriptor that it reads from, if it is a read.
    pub(super) fn reads(&self) -> Option<u64> {
        const READS: [libc::c_long; 5] = [
            libc::SYS_read,
            libc::SYS_readv,
            libc::SYS_pread64,
            libc::SYS_preadv,
            libc::SYS_preadv2,
        ];
        READS.contains(&self.number).then_some(self.arguments[0])
    }
}

/// What a sleeping thread waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocked {
    Timer,
    Child,
    /// Any signal. That is how `timeout` and the `wait` of some shells wait for a child.
    Signal,
    Lock,
    Network,
    /// A file, as on a remote or a user-space file system.
    File,
    /// A pipe, a local socket, or something unknown.
    Other,
}

pub(super) fn exists(pid: u32, id: u32) -> bool {
    fs::exists(format!("/proc/{pid}/task/{id}")).unwrap_or(false)
}

/// The entries of `folder` whose names are numbers.
pub(super) fn numbers_in(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

impl Thread {
    pub(super) fn main_of(pid: i32) -> Self {
        Self { pid, id: pid }
    }

    /// Each of these files is short, and comes whole in one read.
    fn read(self, name: &str) -> Option<String> {
        let mut file = File::open(format!("/proc/{}/task/{}/{name}", self.pid, self.id)).ok()?;
        let mut bytes = [0; 1024];
        let length = file.read(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }

    fn parse<T: FromRead>(self, name: &str) -> Option<T> {
        T::from_read(self.read(name)?.as_bytes()).ok()
    }

    /// The state `R` is running or ready to, `D` in an uninterruptible wait, and `Z` ended.
    pub(super) fn stat(self) -> Option<Stat> {
        self.parse("stat")
    }

    /// How long it has been ready to run but without a CPU, since it began.
    pub(super) fn cpu_wait(self) -> Option<Nanos> {
        Some(Nanos(self.parse::<Schedstat>("schedstat")?.run_delay))
    }

    /// How many times it has been given a CPU.
    pub(super) fn turns(self) -> Option<u64> {
        Some(self.parse::<Schedstat>("schedstat")?.pcount)
    }

    /// The bytes that its reads have returned, from the page cache too.
    pub(super) fn bytes_read(self) -> Option<u64> {
        // procfs would build a map of all the lines, which makes this read a quarter slower.
        let text = self.read("io")?;
        text.lines().next()?.strip_prefix("rchar: ")?.parse().ok()
    }

    /// Whether an uninterruptible wait is for a file. The others are for the kernel's locks, for a
    /// device, and for a child between `vfork` and `exec`.
    pub(super) fn waits_for_storage(self) -> bool {
        const OTHERS: [libc::c_long; 4] = [
            libc::SYS_openat,
            libc::SYS_newfstatat,
            libc::SYS_getdents64,
            // Outside any system call, a thread waits for a page of a mapped file.
            -1,
        ];
        self.system_call()
            .is_some_and(|call| call.reads().is_some() || OTHERS.contains(&call.number))
    }

    /// `None` if the thread runs, or the kernel does not say.
    pub(super) fn system_call(self) -> Option<SystemCall> {
        parse_system_call(&self.read("syscall")?)
    }

    /// `None` if it has begun to run since its state was read.
    pub(super) fn blocked(self) -> Option<Blocked> {
        let text = self.read("syscall").unwrap_or_default();
        let Some(SystemCall {
            number,
            arguments: [first, second],
        }) = parse_system_call(&text)
        else {
            return (!text.starts_with("running")).then_some(Blocked::Other);
        };
        Some(match number {
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Blocked::Timer,
            libc::SYS_wait4 | libc::SYS_waitid => Blocked::Child,
            libc::SYS_rt_sigsuspend => Blocked::Signal,
            libc::SYS_futex => Blocked::Lock,
            libc::SYS_read
            | libc::SYS_readv
            | libc::SYS_pread64
            | libc::SYS_recvfrom
            | libc::SYS_recvmsg
            | libc::SYS_sendto
            | libc::SYS_sendmsg
            | libc::SYS_connect
            | libc::SYS_accept
            | libc::SYS_accept4 => self.blocked_on(first),
            // Python before 3.11 sleeps in a `select` of no descriptors.
            libc::SYS_pselect6 if first == 0 => Blocked::Timer,
            libc::SYS_ppoll => self.polling(first, second),
            libc::SYS_epoll_pwait => self.epolling(first),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select if first == 0 => Blocked::Timer,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => self.polling(first, second),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => self.epolling(first),
            _ => Blocked::Other,
        })
    }

    fn blocked_on(self, descriptor: u64) -> Blocked {
        let path = format!("/proc/{}/fd/{descriptor}", self.pid);
        let mut protocol = [0; 32];
        match rustix::fs::getxattr(&path, "system.sockprotoname", &mut protocol) {
            Ok(_) if protocol.starts_with(b"TCP") || protocol.starts_with(b"UDP") => {
                Blocked::Network
            }
            _ if fs::metadata(&path).is_ok_and(|file| file.is_file()) => Blocked::File,
            _ => Blocked::Other,
        }
    }

    fn any_on_network(self, descriptors: impl Iterator<Item = u64>) -> Blocked {
        let mut each = descriptors
            .take(MOST_POLLED as usize)
            .map(|one| self.blocked_on(one));
        each.find(|on| *on == Blocked::Network)
            .unwrap_or(Blocked::Other)
    }

    /// `address` is that of `count` `struct pollfd`s, each of two words, the first a descriptor.
    fn polling(self, address: u64, count: u64) -> Blocked {
        let mut list = vec![[0u32; 2]; count.min(MOST_POLLED) as usize];
        let memory = File::open(format!("/proc/{}/mem", self.pid));
        if memory
            .and_then(|memory| memory.read_exact_at(list.as_mut_bytes(), address))
            .is_err()
        {
            return Blocked::Other;
        }
        self.any_on_network(list.into_iter().map(|[descriptor, _]| descriptor.into()))
    }

    fn epolling(self, descriptor: u64) -> Blocked {
        let info = self
            .read(&format!("fdinfo/{descriptor}"))
            .unwrap_or_default();
        let watched = info.lines().filter_map(|line| {
            line.strip_prefix("tfd:")?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        });
        self.any_on_network(watched)
    }
}

/// The procfs crate refuses the shorter line of a thread that is blocked outside any system call.
fn parse_system_call(text: &str) -> Option<SystemCall> {
    let mut fields = text.split_whitespace();
    let number = fields.next()?.parse().ok()?;
    let mut next = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    let arguments = [next().unwrap_or(0), next().unwrap_or(0)];
    Some(SystemCall { number, arguments })
}

/// The parent of each process on the machine, as it was when the process was first seen. So an
/// orphan stays with the process that started it.
#[derive(Default)]
pub(super) struct Parents(BTreeMap<i32, i32>);

impl Parents {
    pub(super) fn refresh(&mut self) {
        let each = numbers_in("/proc").into_iter().filter_map(|pid| {
            let known = self.0.get(&pid).copied();
            Some((
                pid,
                known.or_else(|| Some(Thread::main_of(pid).stat()?.ppid))?,
            ))
        });
        self.0 = each.collect();
    }

    pub(super) fn has(&self, pid: i32) -> bool {
        self.0.contains_key(&pid)
    }

    /// The highest pid first, which is nearly always the newest.
    pub(super) fn children_of(&self, pid: i32) -> Vec<i32> {
        let all = self.0.iter().rev();
        all.filter(|(_, parent)| **parent == pid)
            .map(|(child, _)| *child)
            .collect()
    }
}
