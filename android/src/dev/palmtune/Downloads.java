package dev.palmtune;

import android.app.DownloadManager;
import android.content.Context;
import android.content.SharedPreferences;
import android.database.Cursor;
import android.net.Uri;
import android.util.Log;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.json.JSONException;
import org.json.JSONObject;

/** The files that DownloadManager fetches for the program. It goes on when the app has died. */
final class Downloads {
    private final Context context;
    private final DownloadManager manager;
    private final SharedPreferences jobs; // DownloadManager's ids, by the program's keys.

    Downloads(Context context) {
        this.context = context;
        manager = context.getSystemService(DownloadManager.class);
        jobs = context.getSharedPreferences("downloads", Context.MODE_PRIVATE);
    }

    /** Starts the job if it is new and the question has its link. */
    JSONObject report(JSONObject question) throws IOException, JSONException {
        String key = question.getString("key");
        File folder = context.getExternalFilesDir("downloads");
        if (folder == null)
            throw new IOException("the shared storage is not there");
        File file = new File(folder, key);
        if (!jobs.contains(key)) {
            Files.deleteIfExists(file.toPath());
            DownloadManager.Request request =
                new DownloadManager.Request(Uri.parse(question.getString("url")))
                    .setTitle(question.getString("title"))
                    .setDestinationUri(Uri.fromFile(file));
            jobs.edit().putLong(key, manager.enqueue(request)).commit();
        }
        DownloadManager.Query query =
            new DownloadManager.Query().setFilterById(jobs.getLong(key, -1));
        try (Cursor job = manager.query(query)) {
            boolean exists = job != null && job.moveToFirst();
            long status =
                exists ? number(job, DownloadManager.COLUMN_STATUS) : DownloadManager.STATUS_FAILED;
            if (status == DownloadManager.STATUS_FAILED) {
                forget(key);
                throw new IOException("Android's download has failed, or was removed");
            }
            return new JSONObject()
                .put("path", file.getPath())
                .put("bytes", number(job, DownloadManager.COLUMN_BYTES_DOWNLOADED_SO_FAR))
                .put("done", status == DownloadManager.STATUS_SUCCESSFUL);
        }
    }

    private static long number(Cursor job, String column) {
        return job.getLong(job.getColumnIndexOrThrow(column));
    }

    /** DownloadManager deletes the file with the job. */
    void forget(String key) {
        try {
            if (jobs.contains(key))
                manager.remove(jobs.getLong(key, -1));
        } catch (IllegalArgumentException turnedOff) {
            Log.w(Program.TAG, "cannot remove a download", turnedOff);
        }
        jobs.edit().remove(key).apply();
    }

    void forgetAll() {
        jobs.getAll().keySet().forEach(this::forget);
    }
}
