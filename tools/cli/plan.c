#include "plan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "document.h"
#include "output.h"
#include "terminal.h"

static const char **add(const char **list, const char *path)
{
    if (path) *list++ = path;
    return list;
}

static void list_inputs(const command *c, const request *r, const char **list)
{
    const bool reads_text = c->takes & (TAKES_TEXT | TAKES_DOCUMENT) && !r->words[0];
    const bool names_a_file = r->text_file && strcmp(r->text_file, "-") != 0;
    /* `complete -f story >> story` has read all of the prompt before it adds to it. */
    const bool continues_text =
        c == &complete_command && !r->interactive && fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND;
    if (reads_text && !continues_text) list = add(list, names_a_file ? r->text_file : STDIN_PATH);
    if (r->interactive) list = add(list, STDIN_PATH);
    if (r->lyrics_file)
        list = add(list, strcmp(r->lyrics_file, "-") != 0 ? r->lyrics_file : STDIN_PATH);
    add(add(list, r->lexicon), r->token_test_file);
}

static void list_outputs(const request *r, const char **list)
{
    const bool names_a_file = r->output && strcmp(r->output, "-") != 0;
    list = add(list, names_a_file && !chapters_are_asked_for(r) ? r->output : STDOUT_PATH);
    if (r->subtitles && strchr(r->subtitles + 1, '.')) /* not a book's mere kind */
        list = add(list, r->subtitles);
    add(list, r->speak_options.codes_file);
}

int plan_make(const command *c, request *r)
{
    r->plan = (utter_plan){
        .size = sizeof r->plan,
        .ability = c->needs,
        .inputs = r->inputs,
        .outputs = r->outputs,
        .settings = r->settings,
        .voice = r->speak_options.voice,
        .recordings = c->takes & (TAKES_CLONING | TAKES_LISTENING) ? (void *)r->words : NULL,
        .voice_text = r->voice_text,
        .codes_file = r->speak_options.codes_file,
        .saves_voice = c->takes & TAKES_CLONING && r->output,
        .language = r->speak_options.language,
        .speak_flags = r->speak_options.flags,
        .listens_to_voice = !r->voice_text,
    };
    r->model_options.plan = &r->plan;
    if (c->takes & TAKES_CODING) return DONE; /* Its files come from file_pairs_make(). */
    list_inputs(c, r, r->inputs);
    list_outputs(r, r->outputs);
    return check(utter_check_plan(&r->model_options));
}
