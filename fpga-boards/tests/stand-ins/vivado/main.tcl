# A stand-in for Vivado in batch mode. It knows only the commands, options, properties and values
# that are listed in this folder, and refuses any other. Where Vivado warns, it stops.

set here [file dirname [file normalize [info script]]]
source $here/../card.tcl

interp create script
# An XDC file may use no Tcl but these three commands.
interp create xdc
foreach name [xdc eval {info commands}] {
    if {$name ni {set list expr}} {
        interp hide xdc $name
    }
}

# Defines a command in the interpreters `where`. In `syntax`, `-name` is a flag, `-name=` takes a
# value, a `!` after either makes it required, and any other word is an argument: `name?` may be
# left out. The body finds each in a variable of its name, which is empty if it was not given.
proc command {where name syntax body} {
    proc vivado_$name args "parse [list $name $syntax] \$args\n$body"
    foreach interpreter $where {
        interp alias $interpreter $name {} vivado_$name
    }
}

proc parse {command syntax words} {
    set places [lsearch -all -inline -not $syntax -*]
    foreach item $syntax {
        set values([string trim $item -=!?]) {}
    }
    while {[llength $words]} {
        set words [lassign $words word]
        if {![regexp {^-([a-z_]+)$} $word -> name]} {
            if {![llength $places]} {
                error "$command: too many arguments at '$word'"
            }
            set places [lassign $places place]
            set values([string trim $place ?]) $word
        } elseif {$word in $syntax || "$word!" in $syntax} {
            set values($name) 1
        } elseif {"$word=" in $syntax || "$word=!" in $syntax} {
            set words [lassign $words values($name)]
        } else {
            error "$command: unknown option '$word'"
        }
    }
    foreach item $syntax {
        set name [string trim $item -=!?]
        if {$values($name) eq "" && [regexp {!$|^\w+$} $item]} {
            error "$command: $name is missing"
        }
        uplevel [list set $name $values($name)]
    }
}

# An object is a name. `known` has its properties, and `settable` a pattern for each that may be set.
proc object {name properties {patterns {}}} {
    set ::known($name) $properties
    set ::settable($name) $patterns
    return $name
}

proc property {object name} {
    if {![dict exists $::known($object) $name]} {
        dict get $::settable($object) $name
        return ""
    }
    dict get $::known($object) $name
}

command script get_property {name objects} {
    if {[llength $objects] != 1} {
        error "get_property: '$objects' is not one object"
    }
    property [lindex $objects 0] $name
}

command {script xdc} set_property {-dict= first second? third?} {
    lassign [expr {$dict eq "" ? [list [list $first $second] $third] : [list $dict $first]}] \
        properties objects
    if {![llength $objects]} {
        error "set_property: no object for $properties"
    }
    foreach object $objects {
        dict for {name value} $properties {
            if {![dict exists $::settable($object) $name]} {
                error "set_property: $object has no property $name"
            }
            if {![regexp "^(?:[dict get $::settable($object) $name])$" $value]} {
                error "set_property: '$value' is no value for $name"
            }
            dict set ::known($object) $name [settle $object $name $value]
        }
    }
}

command script version {-short!} {
    given release 2025.2
}

foreach part {ip netlist constraints runs hardware} {
    source $here/$part.tcl
}

proc main {} {
    set words $::argv
    set arguments {}
    if {[set at [lsearch $words -tclargs]] >= 0} {
        set arguments [lrange $words $at+1 end]
        set words [lrange $words 0 $at-1]
    }
    parse vivado {-mode=! -source=! -log= -nolog -nojournal -notrace} $words
    if {$mode ne "batch"} {
        error "only batch mode is known"
    }
    if {![given vanishes 0]} {
        script eval [list set argv $arguments]
        script eval [list source $source]
    }
}

if {[catch main problem]} {
    puts "ERROR: $problem"
    exit 1
}
