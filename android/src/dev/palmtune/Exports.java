package dev.palmtune;

import android.content.ContentProvider;
import android.content.ContentValues;
import android.content.Context;
import android.database.Cursor;
import android.database.MatrixCursor;
import android.net.Uri;
import android.os.ParcelFileDescriptor;
import android.provider.OpenableColumns;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.nio.file.Files;
import java.util.Map;

/** The console's latest export, for the one app that the user shares it with. */
public final class Exports extends ContentProvider {
    private static final String PLAIN_NAME = "\\w[\\w.-]*";

    /** Replaces the last export with what a route of the console gives. */
    static File fetch(Context context, Shell.Address address, String route, String name)
        throws IOException {
        File file = find(context, name);
        clear(context);
        Files.createDirectories(folder(context).toPath());
        URL url = new URL(address.origin() + "/api/" + route);
        HttpURLConnection connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
        connection.setRequestProperty("Authorization", "Bearer " + address.key());
        if (connection.getResponseCode() != HttpURLConnection.HTTP_OK)
            throw new IOException("the export failed with status " + connection.getResponseCode());
        try (InputStream body = connection.getInputStream()) {
            if (Files.copy(body, file.toPath()) < connection.getContentLengthLong())
                throw new IOException("the export was cut short");
        }
        return file;
    }

    /** A copy of a chat should not outlast the chat for long. */
    static void clear(Context context) {
        File[] files = folder(context).listFiles();
        for (int i = 0; files != null && i < files.length; i++) files[i].delete();
    }

    static Uri linkTo(File file) {
        return Uri.parse("content://dev.palmtune.exports/" + file.getName());
    }

    static String typeOf(String name) {
        return Map.of("md", "text/markdown", "json", "application/json")
            .getOrDefault(name.substring(name.lastIndexOf('.') + 1), "application/octet-stream");
    }

    private static File folder(Context context) {
        return new File(context.getCacheDir(), "exports");
    }

    static File find(Context context, String name) throws FileNotFoundException {
        if (name == null || !name.matches(PLAIN_NAME))
            throw new FileNotFoundException("an export's name must be plain, not '" + name + "'");
        return new File(folder(context), name);
    }

    @Override
    public boolean onCreate() {
        return true;
    }

    @Override
    public ParcelFileDescriptor openFile(Uri link, String mode) throws FileNotFoundException {
        return ParcelFileDescriptor.open(
            find(getContext(), link.getLastPathSegment()), ParcelFileDescriptor.MODE_READ_ONLY);
    }

    @Override
    public Cursor query(Uri link, String[] columns, String where, String[] values, String order) {
        String[] given = columns != null
            ? columns
            : new String[] {OpenableColumns.DISPLAY_NAME, OpenableColumns.SIZE};
        try {
            File file = find(getContext(), link.getLastPathSegment());
            MatrixCursor rows = new MatrixCursor(given);
            rows.newRow()
                .add(OpenableColumns.DISPLAY_NAME, file.getName())
                .add(OpenableColumns.SIZE, file.length());
            return rows;
        } catch (FileNotFoundException none) {
            return null;
        }
    }

    @Override
    public String getType(Uri link) {
        return typeOf(link.toString());
    }

    @Override
    public Uri insert(Uri link, ContentValues values) {
        throw new UnsupportedOperationException();
    }

    @Override
    public int update(Uri link, ContentValues values, String where, String[] arguments) {
        throw new UnsupportedOperationException();
    }

    @Override
    public int delete(Uri link, String where, String[] arguments) {
        throw new UnsupportedOperationException();
    }
}
