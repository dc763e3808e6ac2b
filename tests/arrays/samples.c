#include "arrays/samples.h"

#include <unistd.h>

array_shape loaded_shape;
buffer loaded_rows;

utter_status load_array(const char *path, array_format stated, int latent_width)
{
    input_file *file;
    flow *chain = NULL;
    buffer_set_size(&loaded_rows, 0);
    TRY(input_file_open(path, NULL, &file));
    utter_status status = flow_from_array_file(&chain, file, stated, latent_width, &loaded_shape);
    if (status == UTTER_OK) status = drain_flow(chain, 3, &loaded_rows);
    if (status == UTTER_OK) {
        require(loaded_shape.rows > 0 && loaded_shape.width == chain->width);
        assert_int_equal(loaded_rows.size, loaded_shape.rows * loaded_shape.width * sizeof(float));
    }
    flow_free(chain);
    input_file_free(file);
    return status;
}

const char *saved_as(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_path("%s", name);
    unlink(path); /* Truncating would wait for the disk. */
    write_file(path, bytes, size);
    return path;
}
