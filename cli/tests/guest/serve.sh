# shellcheck shell=dash
# The script of a test's guest. It runs each line that it gets, and then marks the exit code.
echo @booted
# In this shell, a task's end would interrupt `read` and lose the start of the line.
while line=$(IFS= read -r text && printf %s "$text"); do
    eval "$line" </dev/null
    printf '\n@exit %s\n' $?
done
