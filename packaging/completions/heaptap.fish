# Completion of heaptap for fish.

# Whether the command is one of the arguments, and its options have not ended.
function __heaptap_in
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv; and not contains -- -- $words
end

function __heaptap_traced_command
    complete -C (string replace -r '^.*? -- +' '' -- (commandline -cp))
end

function __heaptap_option -a commands
    complete -c heaptap -n "__heaptap_in $commands" $argv[2..]
end

complete -c heaptap -f
complete -c heaptap -n 'contains -- -- (commandline -opc)' -a '(__heaptap_traced_command)'
complete -c heaptap -n 'not contains -- -- (commandline -opc)' -s h -l help -d 'List the options'

set -l first complete -c heaptap -n __fish_use_subcommand
$first -l version -d 'Print the version'
$first -a explain -d 'Say whether memory grows, and which code is the cause'
$first -a census -d 'Show what a heap holds, who holds it and what is lost'
$first -a run -d 'Trace a command and its descendants'
$first -a attach -d 'Trace running processes'
$first -a maxrss -d 'True peak RSS of each program that a command runs'
$first -a top -d 'Watch processes and their callers'
$first -a daemon -d 'Trace continuously, and serve metrics and profiles'
$first -a report -d 'Show or convert a snapshot'
$first -a diff -d 'Show what grew between two snapshots'
$first -a doctor -d 'Say what this kernel allows'

set -l selecting 'explain census attach top daemon'
__heaptap_option "$selecting report diff doctor" -s p -l pid -xa '(__fish_complete_pids)' -d 'Processes by id'
__heaptap_option "$selecting diff" -l comm -xa '(__fish_complete_proc)' -d 'Processes of exactly this name'
__heaptap_option $selecting -l cgroup -xa '(__fish_complete_directories)' -d 'Processes in this cgroup or below it'
__heaptap_option $selecting -l unit -x -d 'Processes of this systemd unit'
__heaptap_option $selecting -l container -x -d 'Processes of this container'
__heaptap_option $selecting -l all -d 'Every process'
__heaptap_option $selecting -l tree -d 'Also the descendants that exist already'
__heaptap_option 'explain census attach top' -a '(__fish_complete_proc)'

set -l tracing 'run attach top daemon'
__heaptap_option $tracing -l exact -d 'Count every call, with no budget'
__heaptap_option $tracing -l sample-bytes -x -d 'Sample one allocation for every so many bytes'
__heaptap_option "$tracing explain" -l budget -xa off -d 'The most time that probes may add, in percent'
__heaptap_option $tracing -l pages -d 'Attribute the page faults that make RSS grow'
__heaptap_option $tracing -l kernel -d 'Attribute the memory that the kernel takes for them'
__heaptap_option $tracing -l no-heap -d 'Place no uprobes'
__heaptap_option $tracing -l max-blocks -x -d 'Live blocks that the table in the kernel holds'
__heaptap_option "$tracing explain" -s d -l duration -x -d 'Stop tracing after this long'
__heaptap_option "$tracing explain census report diff" -l debug-dir -xa '(__fish_complete_directories)' -d 'A further folder of debug files'
__heaptap_option "$tracing explain census maxrss report" -s o -l output -rF -d 'Write to this file'

set -l listing 'run attach top report diff'
__heaptap_option $listing -l top -x -d 'How many callers to list'
__heaptap_option "$listing explain daemon" -l skip-frames -x -d 'Count functions that match as allocator wrappers'

__heaptap_option 'top report diff' -F
__heaptap_option 'run maxrss' -l user -xa '(__fish_complete_users)' -d 'Run the command as this user'
__heaptap_option 'run maxrss' -s q -l quiet -d 'Print no report'
__heaptap_option explain -l no-tree -d 'Leave out the descendants that exist already'
__heaptap_option explain -l record -rF -d 'Also save all that was read'
__heaptap_option explain -l replay -rF -d 'Judge a recording again'
__heaptap_option census -l core -rF -d 'Read this core file'
__heaptap_option census -l exe -rF -d 'The program of the core'
__heaptap_option census -l peek -d 'Print the first bytes of a few blocks'
__heaptap_option census -l quick -d 'Follow no pointers'
__heaptap_option 'explain census' -l format -xa 'text json pprof folded html' -d 'What to print'
__heaptap_option 'explain census' -l top -x -d 'How many findings to list'
__heaptap_option 'explain census' -l memory-limit -x -d 'For the tables of blocks and pointers'
__heaptap_option census -l time-limit -x -d 'For each process'
__heaptap_option 'explain run attach report diff' -l debuginfod -d 'Fetch missing debug files from DEBUGINFOD_URLS'
__heaptap_option run -l no-hold -d 'Leave ptrace to the command'
__heaptap_option top -l connect -rF -d 'Show what a daemon sees'
__heaptap_option top -s b -l batch -d 'Print plain text'
__heaptap_option top -s n -l count -x -d 'End after this many refreshes'
__heaptap_option top -l interval -x -d 'Time between refreshes'
__heaptap_option daemon -l listen -xa off -d 'Where to serve HTTP'
__heaptap_option daemon -l allow-host -x -d 'A DNS name by which browsers may reach the port'
__heaptap_option daemon -l socket -rF -d 'The control socket'
__heaptap_option daemon -l config -rF -d 'Read settings from this file'
__heaptap_option daemon -l auto -d 'Trace only the processes whose RSS keeps growing'
__heaptap_option daemon -l max-process-series -x -d 'Processes that get series of their own'
__heaptap_option daemon -l max-function-series -x -d 'Functions of a service that get series'
__heaptap_option report -l format -xa 'text json pprof folded html trace' -d 'What to write'
__heaptap_option report -l metric -xa 'live allocated peak growth pages kernel' -d 'What to rank callers by'
__heaptap_option 'census report' -l processes -x -d 'How many processes the text shows in full'
__heaptap_option diff -l fail-over -x -d 'Exit with 3 if it rose by more than this size, count or percentage, or grows faster'
__heaptap_option diff -l metric -xa 'live peak allocated allocations maxrss used growth' -d 'What to compare'
__heaptap_option diff -l format -xa 'text json' -d 'What to write'
__heaptap_option diff -l allow-incomplete -d 'Pass though a figure is missing or incomplete'

functions -e __heaptap_option
