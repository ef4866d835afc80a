//! An allocator that shows use after free. What could be registered memory is poisoned when it is
//! freed, and never used again.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;

use vipl::raw::{self, Descriptor, MemoryAttributes, Segment, ViAttributes};
use vipl::{Nic, Work};

use crate::{PATIENCE, connect, holding, on_two_nodes, other_host};

/// No [`pattern`](crate::pattern) has it.
pub const POISON: u8 = 0xDE;

struct Quarantine;

#[global_allocator]
static ALLOCATOR: Quarantine = Quarantine;

thread_local! {
    /// It has no destructor, so it is there for as long as the thread frees anything.
    static FREED: ManuallyDrop<RefCell<Vec<Range<usize>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

// SAFETY: all comes from the system's allocator, and goes back to it or nowhere.
unsafe impl GlobalAlloc for Quarantine {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if layout.align() > 1 || !layout.size().is_multiple_of(4096) {
            // SAFETY: the caller's promise is the same.
            return unsafe { System.dealloc(start, layout) };
        }
        // SAFETY: the allocation is this long, and its owner has done with it.
        unsafe { start.write_bytes(POISON, layout.size()) };
        let range = start as usize..start as usize + layout.size();
        FREED.with(|freed| freed.borrow_mut().push(range));
    }
}

/// Whether this thread has freed the memory at this address.
pub fn is_freed(address: usize) -> bool {
    FREED.with(|freed| freed.borrow().iter().any(|range| range.contains(&address)))
}

/// Whether nothing has written the memory that this thread has freed.
pub fn is_untouched() -> bool {
    let is_poison = |range: &Range<usize>| {
        // SAFETY: it is still allocated, and the cards stand still while a task runs.
        let bytes = unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
        bytes.iter().all(|byte| *byte == POISON)
    };
    FREED.with(|freed| freed.borrow().iter().all(is_poison))
}

#[test]
fn a_buffer_that_is_freed_too_soon_through_the_raw_api_is_caught() {
    on_two_nodes(|context| {
        if context.node() == 1 {
            let nic = Nic::open()?;
            let vi = nic.vi().create()?;
            connect(context, &vi)?;
            vi.post_send(Work::send(holding(&nic, b"late")?))?;
            vi.send_wait(PATIENCE)?;
            return Ok(());
        }
        let nic = raw::Nic::open("/dev/via_eth0")?;
        let vi = nic.create_vi(&ViAttributes::default(), None, None)?;
        let (room, plain) = (vec![0_u8; 4096], MemoryAttributes::default());
        // SAFETY: this allocator keeps `room` allocated, and the descriptor is leaked.
        unsafe {
            let handle = nic.register(room.as_ptr(), room.len(), &plain)?;
            let receive = Descriptor::receive(&[Segment::new(room.as_ptr(), handle, 4096)]);
            let receive: *mut Descriptor = Box::into_raw(Box::new(receive));
            let handle = nic.register(receive.cast(), size_of::<Descriptor>(), &plain)?;
            vi.post_receive(receive, handle)?;
        }
        drop(room);
        assert!(is_untouched());
        vi.peer_request(b"test", other_host(context), b"test", PATIENCE)?;
        vi.peer_wait()?;
        vi.receive_wait(PATIENCE)?;
        assert!(!is_untouched());
        Ok(())
    });
}
