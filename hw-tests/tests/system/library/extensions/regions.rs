//! Finding the region that holds a range.

use super::*;

#[test]
fn a_range_is_found_only_within_one_region_of_its_tag() {
    on_one_node(|_| {
        let (nic, arena) = (open(), Arena::new());
        let [_default, tag] = [(); 2].map(|()| Some(nic.create_tag().unwrap()));
        let at = |offset| arena.pointer().wrapping_add(offset);
        let readable = MemoryAttributes {
            remote_read: true,
            ..MemoryAttributes::default()
        };
        // SAFETY: arenas are never freed.
        let register = |(start, end)| unsafe { nic.register(at(start), end - start, &readable) };
        let spans = [(100, 1000), (200, 300), (900, 2000), (2000, 3000)];
        let [outer, inner, later, last] = spans.map(|span| register(span).unwrap());
        let find = |start, end: usize, tag| nic.find_region(at(start), end - start, tag).unwrap();
        let handle = |start, end| find(start, end, None).map(|found| found.handle);

        assert_eq!([handle(100, 1000), handle(250, 260)], [Some(outer); 2]);
        assert_eq!(
            [handle(950, 960), handle(2000, 2001)],
            [later, last].map(Some)
        );
        for (start, end) in [(99, 101), (899, 1001), (1999, 2001), (3000, 3001)] {
            assert_eq!(handle(start, end), None, "{start} to {end}");
        }
        let found = find(1500, 1600, None).unwrap();
        assert_eq!((found.address, found.length), (at(900) as usize, 1100));
        assert!(found.attributes == readable && found.writable && !found.remote_atomic);

        nic.deregister(at(100), outer).unwrap();
        assert_eq!([handle(250, 260), handle(150, 160)], [Some(inner), None]);
        let tagged = MemoryAttributes { tag, ..readable };
        // SAFETY: arenas are never freed.
        unsafe { nic.set_memory_attributes(at(200), inner, &tagged) }.unwrap();
        assert_eq!(handle(250, 260), None);
        assert_eq!(find(250, 260, tag).unwrap().attributes, tagged);

        for length in [0, usize::MAX] {
            assert_invalid(nic.find_region(at(950), length, None), "empty or wraps");
        }
    });
}
