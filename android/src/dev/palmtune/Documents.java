package dev.palmtune;

import android.app.Activity;
import android.app.AlertDialog;
import android.content.ActivityNotFoundException;
import android.content.ClipData;
import android.content.Intent;
import android.net.Uri;
import android.webkit.ValueCallback;
import android.widget.Toast;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;

/** What other apps do for the console: pick files, save or share an export, open a link. */
final class Documents {
    private static final int NO_RESULT = -1;
    private static final int PICK = 1;
    private static final int SAVE = 2;

    private final Activity activity;
    private ValueCallback<Uri[]> onPicked;
    private File toSave;

    Documents(Activity activity) {
        this.activity = activity;
    }

    /** GGUF has no registered type, so every file is offered. */
    void pick(boolean several, ValueCallback<Uri[]> callback) {
        onPicked = callback;
        Intent picker = new Intent(Intent.ACTION_OPEN_DOCUMENT)
                            .addCategory(Intent.CATEGORY_OPENABLE)
                            .setType("*/*")
                            .putExtra(Intent.EXTRA_ALLOW_MULTIPLE, several);
        if (!start(picker, PICK))
            onResult(PICK, null);
    }

    void offer(File export) {
        new AlertDialog.Builder(activity)
            .setTitle(export.getName())
            .setPositiveButton(R.string.save, (dialog, button) -> askWhereToSave(export))
            .setNeutralButton(R.string.share, (dialog, button) -> share(export))
            .show();
    }

    void browse(Uri link) {
        start(
            new Intent(Intent.ACTION_VIEW, link).addCategory(Intent.CATEGORY_BROWSABLE), NO_RESULT);
    }

    private void share(File export) {
        Intent send = new Intent(Intent.ACTION_SEND)
                          .setType(Exports.typeOf(export.getName()))
                          .putExtra(Intent.EXTRA_STREAM, Exports.linkTo(export))
                          .addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION);
        start(Intent.createChooser(send, null), NO_RESULT);
    }

    private void askWhereToSave(File export) {
        toSave = export;
        start(new Intent(Intent.ACTION_CREATE_DOCUMENT)
                  .addCategory(Intent.CATEGORY_OPENABLE)
                  .setType(Exports.typeOf(export.getName()))
                  .putExtra(Intent.EXTRA_TITLE, export.getName()),
            SAVE);
    }

    private boolean start(Intent intent, int request) {
        try {
            activity.startActivityForResult(intent, request);
            return true;
        } catch (ActivityNotFoundException none) {
            tell(activity.getString(R.string.no_app));
            return false;
        }
    }

    /** `result` is null when the user has chosen nothing. */
    void onResult(int request, Intent result) {
        if (request == PICK && onPicked != null) {
            onPicked.onReceiveValue(result != null ? filesOf(result) : null);
            onPicked = null;
        } else if (request == SAVE && result != null) {
            File export = toSave;
            new Thread(() -> tell(save(export, result.getData())), "palmtune save").start();
        }
    }

    private static Uri[] filesOf(Intent result) {
        ClipData several = result.getClipData();
        if (several == null)
            return result.getData() != null ? new Uri[] {result.getData()} : null;
        Uri[] files = new Uri[several.getItemCount()];
        for (int i = 0; i < files.length; i++) files[i] = several.getItemAt(i).getUri();
        return files;
    }

    private String save(File export, Uri target) {
        if (export == null) // Android made the activity anew while the user chose.
            return activity.getString(R.string.not_saved, "export it again");
        try (OutputStream out = activity.getContentResolver().openOutputStream(target, "wt")) {
            Files.copy(export.toPath(), out);
            return activity.getString(R.string.saved);
        } catch (IOException | RuntimeException failure) {
            return activity.getString(R.string.not_saved, failure.getMessage());
        }
    }

    private void tell(String text) {
        activity.runOnUiThread(() -> Toast.makeText(activity, text, Toast.LENGTH_LONG).show());
    }
}
