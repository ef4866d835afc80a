# What every script uses. `settings` comes from settings.tcl.

# The viaduct command passes on the line that begins with its name.
proc fail {message} {
    puts "viaduct: $message"
    error $message
}

# Vivado can exit with 0 before a script's end, so the command also looks for this line.
proc finish {} {
    puts "viaduct finished"
}

proc setting {name} {
    return [dict get $::settings $name]
}

proc read_text {path} {
    set file [open $path]
    set text [read $file]
    close $file
    return $text
}

# The IP's ports and properties change between releases. An update, such as 2025.2.1, is let pass.
proc check_release {} {
    set found [version -short]
    set wanted [setting release]
    if {[string first $wanted. $found.] != 0 && "any-release" ni $::argv} {
        fail "this is Vivado $found, and the scripts are for $wanted; use that release, or try this\
            one with --any-release"
    }
}
