//! A thread that answers the seccomp notifications of sandboxed processes. See seccomp_unotify(2).

use super::emulation::{Reply, Request};
use super::syscalls::{Abi, X32_BIT};
use crate::build::process::check_result;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

/// The thread ends when this is dropped.
pub(crate) struct Supervisor {
    socket: UnixStream,
}

/// An `SCM_RIGHTS` control message with one descriptor.
#[repr(C)]
struct DescriptorMessage {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

impl Supervisor {
    /// The thread changes only files below `writable_directory`, which must be canonical.
    pub(crate) fn start(writable_directory: &Path) -> io::Result<Supervisor> {
        let (socket, receiver) = UnixStream::pair()?;
        let writable_directory = writable_directory.to_owned();
        std::thread::Builder::new().spawn(move || serve(&receiver, &writable_directory))?;
        Ok(Supervisor { socket })
    }

    /// Passes the notification descriptor of a child's filter to the thread. Does not allocate.
    pub(crate) fn send_listener(&self, listener: OwnedFd) -> io::Result<()> {
        transfer_descriptor(listener.as_raw_fd(), |message| {
            // SAFETY: the buffers of `message` are valid during the call.
            unsafe { libc::sendmsg(self.socket.as_raw_fd(), message, libc::MSG_NOSIGNAL) }
        })?;
        Ok(())
    }
}

/// Calls `transfer` with a message of one byte and `descriptor`. Returns the descriptor that the
/// message holds afterwards, which is negative if none was received in place of a negative one.
fn transfer_descriptor(
    descriptor: RawFd,
    transfer: impl FnOnce(&mut libc::msghdr) -> isize,
) -> io::Result<RawFd> {
    let mut byte = 0_u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: both are C structures of integers and pointers, for which zero is valid.
    let (mut control, mut message): (DescriptorMessage, libc::msghdr) =
        unsafe { std::mem::zeroed() };
    control.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
    control.header.cmsg_level = libc::SOL_SOCKET;
    control.header.cmsg_type = libc::SCM_RIGHTS;
    control.descriptor = descriptor;
    message.msg_iov = &raw mut data;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut control).cast();
    message.msg_controllen = size_of::<DescriptorMessage>() as _;
    if check_result(transfer(&mut message) as i64)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(control.descriptor)
}

fn receive_listener(socket: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let descriptor = transfer_descriptor(-1, |message| {
        // SAFETY: the buffers of `message` are valid during the call.
        unsafe { libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC) }
    })?;
    // SAFETY: the kernel installed a new descriptor, which nothing else owns.
    Ok((descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) }))
}

/// Once this returns, the supervised system calls fail with `ENOSYS`.
fn serve(socket: &UnixStream, writable_directory: &Path) -> io::Result<()> {
    let mut listeners: Vec<OwnedFd> = Vec::new();
    loop {
        let descriptors = listeners.iter().map(AsRawFd::as_raw_fd).chain([socket.as_raw_fd()]);
        let mut events = wait_for_events(descriptors)?.into_iter();
        listeners.retain(|listener| match events.next() {
            Some(event) if event & libc::POLLIN != 0 => {
                // This fails only if the caller was killed or interrupted in the meantime.
                let _ = answer_notification(listener, writable_directory);
                true
            }
            // POLLHUP means that the last process with this filter has exited.
            event => event.is_none_or(|event| event & libc::POLLHUP == 0),
        });
        if events.next() != Some(0) {
            listeners.extend(receive_listener(socket)?);
        }
    }
}

/// Returns the `revents` of each of `descriptors`.
fn wait_for_events(descriptors: impl Iterator<Item = RawFd>) -> io::Result<Vec<libc::c_short>> {
    let mut entries: Vec<libc::pollfd> =
        descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    // SAFETY: the pointer and the length describe `entries`.
    let result = check_result(unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, -1) });
    match result {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(entries.iter().map(|entry| entry.revents).collect()),
    }
}

fn answer_notification(listener: &OwnedFd, writable_directory: &Path) -> io::Result<()> {
    // SAFETY: the structure holds only integers, and the kernel requires it to be zeroed.
    let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request writes one `seccomp_notif`.
    check_result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification)
    })?;
    let mut response = libc::seccomp_notif_resp { id: notification.id, val: 0, error: 0, flags: 0 };
    match decode_request(&notification, writable_directory).map(|request| request.execute()) {
        Some(Ok(Reply::Done)) => {}
        Some(Ok(Reply::Continue)) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Some(Err(error)) => response.error = -error.raw_os_error().unwrap_or(libc::EPERM),
        None => response.error = -libc::ENOSYS,
    }
    // SAFETY: this request reads one `seccomp_notif_resp`.
    check_result(unsafe {
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response)
    })?;
    Ok(())
}

fn decode_request<'a>(
    notification: &libc::seccomp_notif,
    writable_directory: &'a Path,
) -> Option<Request<'a>> {
    let data = &notification.data;
    let abi = Abi::list_host_abis().iter().find(|abi| abi.audit_architecture() == data.arch)?;
    let syscall =
        abi.list_syscalls().find(|syscall| syscall.number == data.nr as u32 & !X32_BIT)?;
    let word_mask = u64::MAX >> (64 - 8 * abi.word_size());
    Some(Request {
        name: syscall.name,
        arguments: data.args.map(|argument| argument & word_mask),
        word_size: abi.word_size(),
        thread_id: notification.pid as i32,
        writable_directory,
    })
}
