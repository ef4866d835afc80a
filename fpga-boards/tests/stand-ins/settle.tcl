# Notes what was asked of the kernel after the last programmer ended.

source [file dirname [info script]]/card.tcl
note_requests
