/* LLVM throws no exceptions, so only a profile of useq's own start would use these 2.6 MB. */
SECTIONS { /DISCARD/ : { *libLLVM*.a:*(.eh_frame) } } INSERT BEFORE .eh_frame;
