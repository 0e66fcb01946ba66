//! Waits once for each kind of lock, and for much that is no lock. Prints as known_locks.c does.
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static QUEUE: Mutex<()> = Mutex::new(());
static TABLE: RwLock<()> = RwLock::new(());
static INDEX: RwLock<()> = RwLock::new(());
static IDLE: Mutex<()> = Mutex::new(());
static WORK: Condvar = Condvar::new();

fn pause() {
    thread::sleep(Duration::from_millis(100));
}

#[inline(never)]
fn hold<Guard>(name: &str, address: *const (), guard: Guard, take: fn()) {
    let (sender, receiver) = mpsc::channel();
    let waiter = thread::spawn(move || {
        sender.send(()).unwrap();
        let began = Instant::now();
        take();
        began.elapsed().as_nanos()
    });
    receiver.recv().unwrap();
    pause();
    drop(guard);
    let waited = waiter.join().unwrap();
    println!("{name} {waited} 1 {waited} {address:p}");
}

fn address<Lock>(lock: &Lock) -> *const () {
    (lock as *const Lock).cast()
}

fn main() {
    // The condition variable's counter then has the value that a contended mutex has.
    WORK.notify_all();
    WORK.notify_all();
    let (_sender, receiver) = mpsc::channel::<()>();
    thread::spawn(|| drop(WORK.wait(IDLE.lock().unwrap())));
    thread::spawn(move || receiver.recv());
    thread::spawn(thread::park);
    thread::spawn(|| drop(Barrier::new(2).wait()));
    hold("QUEUE", address(&QUEUE), QUEUE.lock(), || drop(QUEUE.lock()));
    hold("TABLE", address(&TABLE), TABLE.write(), || drop(TABLE.read()));
    hold("INDEX", address(&INDEX), INDEX.read(), || drop(INDEX.write()));
}
