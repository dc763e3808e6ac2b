# Makes the man page from the command's own help: awk -v utter=PATH -v version=X -f manual.awk

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function item(term) {
    print ".TP\n.B " escaped(term)
}

# Help has a paragraph for each heading. Its terms are indented a little, and their meanings stand
# in column 31 or on the next line.
function describe(command,    help, line, term) {
    help = "'" utter "' " command " --help-all"
    while ((help | getline line) > 0) {
        if (sub(/^Usage: /, "", line)) {
            print ".SS " escaped(line)
        } else if (line ~ /^ +-/) {
            match(line, /^ +(-[a-z]+, )?(--[a-z-]+, )?--[a-z-]+( [^ ]+)?/)
            term = substr(line, 1, RLENGTH)
            line = substr(line, RLENGTH + 1)
            sub(/^ +/, "", term)
            item(term)
            if (sub(/^ +/, "", line)) print escaped(line)
        } else if (line ~ /^  [^ ]/) {
            item(substr(line, 3))
        } else {
            sub(/^ +/, "", line)
            print line == "" ? ".PP" : escaped(line)
        }
    }
    if (close(help) != 0) exit 1
}

BEGIN {
    print ".TH UTTER 1 \"\" \"utter " version "\"\n.nh\n.ad l"
    print ".SH NAME\nutter \\- run speech, audio and text models from their makers' files"
    print ".SH SYNOPSIS\n.B utter\n.I COMMAND\n.RI [ OPTION ]...\n.SH COMMANDS"
    list = "'" utter "' --help"
    while ((list | getline) > 0)
        if ($0 ~ /^  [a-z]/) commands[++count] = $1
    if (count == 0) exit 1
    for (i = 1; i <= count; i++) describe(commands[i])
    print ".SH EXIT STATUS\n0 on success, 1 on failure, and 2 if the command line is wrong."
    print ".SH SEE ALSO\nThe full manual, in\n.IR share/doc/utter ;"
    print ".I command.md\nthere lists the environment variables."
}
